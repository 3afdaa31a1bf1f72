"""An ONNX graph, written one operator at a time."""

from functools import partial, reduce
from typing import Any

import numpy as np

Value = str  # the name of a tensor in the graph

# The first versions with RegexFullMatch, and with trees in double precision.
_OPSETS = {"": 20, "ai.onnx.ml": 5}
_ML_OPERATORS = ("LabelEncoder", "TreeEnsemble")


def import_onnx() -> Any:
    try:
        import onnx
    except ImportError as error:
        raise ImportError(
            "to_onnx needs onnx, the extra fairtrain[onnx]: pip install onnx"
        ) from error
    return onnx


class Graph:
    """Collects the inputs and operators of a model. The first axis of an input is the rows."""

    def __init__(self) -> None:
        self._onnx = import_onnx()
        self._inputs: list[Any] = []
        self._nodes: list[Any] = []

    def input(self, name: str, dtype: type, *shape: int) -> Value:
        self._inputs.append(self._declared(name, dtype, *shape))
        return name

    def add(self, operator: str, *inputs: Any, name: str | None = None, **attributes: Any) -> Value:
        """Apply an operator. An input that is not a ``Value`` becomes a constant."""
        values = [x if isinstance(x, Value) else self.constant(x) for x in inputs]
        for key, value in attributes.items():
            if isinstance(value, np.ndarray):
                attributes[key] = self._onnx.numpy_helper.from_array(value)
        output = f"fairtrain_{operator}_{len(self._nodes)}"
        domain = "ai.onnx.ml" if operator in _ML_OPERATORS else None
        make_node = self._onnx.helper.make_node
        self._nodes.append(make_node(operator, values, [output], name, domain=domain, **attributes))
        return output

    def constant(self, value: Any) -> Value:
        return self.add("Constant", value=np.asarray(value))

    def cast(self, value: Value, dtype: type) -> Value:
        return self.add("Cast", value, to=self._element_type(dtype))

    def stack(self, columns: list[Value]) -> Value:
        """Vectors as the columns of a matrix."""
        return self.add("Concat", *(self.add("Unsqueeze", x, [1]) for x in columns), axis=1)

    def total(self, start: float, terms: list[Value]) -> Value:
        return reduce(partial(self.add, "Add"), terms, self.constant(start))

    def refusing(self, scores: Value, is_bad: Value, message: str) -> Value:
        """The scores, or an error if any row of the matrix ``is_bad`` has a true entry.

        ONNX has no assertion. An index out of range is an error, which quotes its operator's name.
        """
        n_bad = self.add("ReduceSum", self.cast(is_bad, np.int64), [1], keepdims=0)
        return self.add("Add", scores, self.add("Gather", [0.0], n_bad, name=message))

    def model(self, name: str, outputs: dict[str, tuple[Any, ...]], notes: dict[str, str]) -> Any:
        """The finished model. Each output is its value, its type and its shape after the rows."""
        helper, declared = self._onnx.helper, []
        for output, (value, *form) in outputs.items():
            while output in {x.name for x in self._inputs}:
                output += "_"
            self._nodes.append(helper.make_node("Identity", [value], [output]))
            declared.append(self._declared(output, *form))
        model = helper.make_model_gen_version(
            helper.make_graph(self._nodes, name, self._inputs, declared),
            opset_imports=[helper.make_opsetid(*opset) for opset in _OPSETS.items()],
            producer_name="fairtrain",
        )
        # onnxruntime 1.21 and 1.22 can hang while loading splits on sets of levels. They refuse
        # this version of the format at once.
        if any(x.name == "membership_values" for node in self._nodes for x in node.attribute):
            model.ir_version = 11
        helper.set_model_props(model, notes)
        self._onnx.checker.check_model(model)
        return model

    def _declared(self, name: str, dtype: type, *shape: int) -> Any:
        element_type = self._element_type(dtype)
        return self._onnx.helper.make_tensor_value_info(name, element_type, ["rows", *shape])

    def _element_type(self, dtype: type) -> int:
        return int(self._onnx.helper.np_dtype_to_tensor_dtype(np.dtype(dtype)))
