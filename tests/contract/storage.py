"""What a pickle refers to."""

import io
import pickle

import numpy as np

import fairtrain
from fairtrain import baselines, metrics

PUBLIC = {
    (module.__name__, x) for module in (fairtrain, baselines, metrics) for x in module.__all__
}


def foreign_names(stored):
    """The globals in a pickle, other than our public names, NumPy's and the builtins."""
    found = set()

    class Recorder(pickle.Unpickler):
        def find_class(self, module, name):
            found.add((module, name))
            return super().find_class(module, name)

    Recorder(io.BytesIO(stored)).load()
    return {
        x
        for x in found - PUBLIC - {("fairtrain.stored", "restore")}
        if x[0].split(".")[0] not in ("numpy", "builtins")
    }


def largest_container(stored_object):
    """The most entries along one axis of any array, list or dict that is pickled with it."""
    sizes = [0]

    class Recorder(pickle.Pickler):
        def persistent_id(self, value):
            if isinstance(value, np.ndarray | list | tuple | dict):
                sizes.extend(value.shape if isinstance(value, np.ndarray) else [len(value)])

    Recorder(io.BytesIO()).dump(stored_object)
    return max(sizes)
