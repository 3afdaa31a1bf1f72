"""A ``Design`` whose blocks are on the workers. A pass sends a function, and gets back sums."""

import io
import pickle
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NoReturn, Self

import cloudpickle
import dask
import numpy as np
from dask.base import get_scheduler
from dask.delayed import Delayed
from distributed import Client
from scipy import sparse

from ..data.columns import take_rows
from ..data.design import Design, added, pass_work
from ..data.features import encode_features
from ..data.sample import Sample
from ..data.schema import Schema, feature_positions
from ..data.tables import columns_at
from ..utils.notices import collecting
from .census import Census
from .partitions import FAN_IN, reduced
from .rows import Rows, stacked

# Bins of scores on each side of a cut-off. They are a sixteenth wide near it, and reach past 100.
_N_BINS, _BINS_PER_E_FOLD = 80, 16


@dataclass(frozen=True)
class Encoded:
    """A partition as a worker holds it. ``positions`` are its rows' among the combinations."""

    dense: np.ndarray
    sparse: Any
    positions: np.ndarray
    weight: np.ndarray | None

    def take(self, rows: np.ndarray) -> Self:
        return replace(self, **{name: take_rows(x, rows) for name, x in vars(self).items()})

    def __sizeof__(self) -> int:
        """Dask goes by this to move partitions to disk when memory runs short."""
        arrays = [self.dense, self.positions, self.weight]
        if self.sparse is not None:
            arrays += [self.sparse.data, self.sparse.indices, self.sparse.indptr]
        return sum(x.nbytes for x in arrays if x is not None)


class ClusterDesign(Design):
    """Its ``sample`` is the census. It gives sums and samples, but no value for each row."""

    is_local = False

    def __init__(self, census: Census, schema: Schema, intercept: bool) -> None:
        self.sample, self.intercept = census.outcomes, intercept
        known = {values: number for number, values in enumerate(census.firsts)}
        firsts = np.array(list(census.firsts.values()))
        self.combinations = replace(self.sample.take(firsts), weight=None, stands_for=None)
        assert census.survey is not None
        sizes, encode = census.survey.sizes, dask.delayed(partial(_encode, schema, known))
        # The survey tells the shape, so nothing waits for the workers to finish encoding.
        self._parts = _held(encode(size, census.parts[number]) for number, size in sizes.items())
        self._starts = np.cumsum([0, *sizes.values()])
        self.n_rows, levels = census.survey.n_rows, list(map(len, schema["categories"].values()))
        means = np.append(schema["typical"], schema.get("missing_shares", []))
        self.n_features = len(means) + sum(levels)
        self.width = self.n_features + intercept
        self.centre = means[:0] if sparse.issparse(census.X) else means * intercept
        stored = census.survey.stored[feature_positions(schema)].sum()
        self._n_sparse = int(stored + self.n_rows * np.count_nonzero(levels))
        self.n_entries = self.n_rows * len(self.centre) + self._n_sparse
        self._thinned_parts: dict[int, list[Delayed]] = {1: self._parts}
        self._taken: dict[bytes, Design] = {}

    def __getstate__(self) -> dict[str, Any]:
        """A function for the workers may refer to it, and needs only its shape and census."""
        return {name: x for name, x in vars(self).items() if not name.startswith("_")}

    def pass_work(self) -> int:
        return pass_work(self.n_rows, self.n_entries, self._n_sparse)

    def map(self, *args: Any, **kwargs: Any) -> NoReturn:
        raise TypeError("A result for each block would bring a cluster's rows to the client.")

    def total(
        self, function: Callable[..., Sequence[Any]], *states: Sequence[Any], stride: int = 1
    ) -> list[Any]:
        assert not states
        if stride not in self._thinned_parts:
            self._thinned_parts[stride] = _held(self._at(np.arange(0, self.n_rows, stride)))
        return _add_up(lambda x: self._local(x).total(function), self._thinned_parts[stride])

    def take(self, rows: Any) -> Any:
        """These rows, which are few and in order, in the client's memory."""
        if (key := rows.tobytes()) not in self._taken:
            self._taken[key] = self._local(reduced(_joined, self._at(rows)))
        return self._taken[key]

    def scored(self, theta: np.ndarray, cutoff: float = 0.0) -> tuple[Sample, np.ndarray]:
        """A histogram: a row for each combination and bin of scores, with its mean score."""
        n_bins = 2 * _N_BINS + 1
        size = len(self.combinations) * n_bins

        def histogram(part: Encoded) -> list[Any]:
            design = self._local(part)
            distance = design.scores(theta) - cutoff
            steps = np.ceil(_BINS_PER_E_FOLD * np.log1p(np.abs(distance))).clip(max=_N_BINS)
            bins = (np.sign(distance) * steps).astype(np.intp) + _N_BINS
            bins += part.positions * np.intp(n_bins)
            counts = np.bincount(bins, minlength=size)
            weight = counts if part.weight is None else np.bincount(bins, part.weight, size)
            sums = np.bincount(bins, design.sample.weighted(distance), size)
            return [sparse.csr_array([counts, weight, sums])]

        counts, weight, distance = _add_up(histogram, self._parts)[0].toarray()
        bins = np.flatnonzero(counts)
        rows = replace(
            self.combinations.take(bins // n_bins), weight=weight[bins], stands_for=counts[bins]
        )
        return rows, cutoff + distance[bins] / weight[bins]

    def _local(self, part: Encoded) -> Design:
        sample = replace(self.combinations.take(part.positions), weight=part.weight)
        return Design(part.dense, part.sparse, self.intercept, sample, self.centre)

    def _at(self, rows: np.ndarray) -> list[Delayed]:
        shares = np.split(rows, np.searchsorted(rows, self._starts[1:-1]))
        return [
            dask.delayed(Encoded.take)(part, own - start)
            for part, own, start in zip(self._parts, shares, self._starts, strict=False)
            if len(own)
        ]


def _held(parts: Iterable[Delayed]) -> list[Delayed]:
    """Workers keep them, and remake any that are lost. With no workers, each pass remakes all."""
    if isinstance(getattr(get_scheduler(), "__self__", None), Client):
        return list(dask.persist(*parts, optimize_graph=False))
    return list(parts)


def _encode(
    schema: Schema, known: dict[tuple[Any, ...], int], size: int, rows: Rows | None
) -> Encoded:
    """``known`` and ``size`` are from the census, which read the source before."""
    numbers, combinations = rows.combinations() if rows else (np.empty(0, int), [])
    if not rows or len(numbers) != size or not known.keys() >= set(combinations):
        raise ValueError(
            "The Dask input gave other rows when it was read again. Seed whatever is random in "
            "it, or persist it first."
        )
    with collecting():  # what is unusual in one partition is not so in the table
        features = encode_features(columns_at(rows.inputs["X"], feature_positions(schema)), schema)
    positions = np.array([known[values] for values in combinations], np.int16).take(numbers)
    design = Design.of(features, intercept=False)
    return Encoded(design.dense, design.sparse, positions, rows.weight)


def _joined(parts: list[Encoded]) -> Encoded:
    arrays = {x: stacked([vars(p)[x] for p in parts]) for x in ("dense", "sparse", "positions")}
    weights = [np.ones(len(x.positions)) if x.weight is None else x.weight for x in parts]
    return Encoded(
        **arrays, weight=None if all(x.weight is None for x in parts) else stacked(weights)
    )


class _WithoutRows(cloudpickle.Pickler):
    """A function refers to its solver, and so to samples that only the client reads."""

    def reducer_override(self, value: object) -> Any:
        return (type(None), ()) if type(value) is Design else super().reducer_override(value)


def _add_up(function: Callable[[Encoded], list[Any]], parts: list[Delayed]) -> list[Any]:
    _WithoutRows(message := io.BytesIO()).dump(function)
    # As a task of its own it goes once to each worker, but all other tasks must wait for it.
    shared = dask.delayed(message.getvalue()) if len(parts) > FAN_IN else message.getvalue()
    run = dask.delayed(_run)
    return reduced(added, [run(shared, part) for part in parts])


def _run(message: bytes, part: Encoded) -> list[Any]:
    return pickle.loads(message)(part)
