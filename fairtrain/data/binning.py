"""A few bins for each column, with missing and special values in bins of their own."""

from collections.abc import Iterator
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np
from scipy import sparse

from .columns import FEWEST_ROWS, row_weight
from .cuts import group_levels, number_edges
from .features import Features
from .levels import meaning
from .monotone import named_columns
from .sample import Sample
from .schema import Schema, column_name, feature_positions, numeric_positions


@dataclass(frozen=True)
class Bins:
    """How the feature at ``position`` in X is binned. ``edges`` is None for categories.

    A value first gets a slot. For numbers those are the intervals, closed on the left, then the
    ``special`` values, then NaN. For categories they are the levels, then any unknown value.
    ``of_slot`` gives each slot's bin, or -1 where too few training rows fell to make one.
    ``sizes`` and ``positives`` count each bin's training rows, by their weights.
    """

    position: int
    edges: np.ndarray | None
    special: np.ndarray
    of_slot: np.ndarray
    sizes: np.ndarray
    positives: np.ndarray

    @property
    def shares(self) -> np.ndarray:
        return self.sizes / self.sizes.sum()

    @property
    def intervals(self) -> np.ndarray:
        """The bins that are intervals, from the lowest up."""
        bins = self.of_slot[: 0 if self.edges is None else len(self.edges) + 1]
        return bins[bins >= 0]

    def slots(self, features: Features) -> np.ndarray:
        return self.slots_of(next(_columns(features, [self.position])))

    def slots_of(self, values: np.ndarray) -> np.ndarray:
        if self.edges is None:
            return np.where(values < 0, len(self.of_slot) - 1, values)
        return _number_slots(values, self.edges, self.special)


def read_special_values(special_values: Any, schema: Schema) -> dict[int, list[Any]]:
    """The codes of each column, from a dict by column or from numbers for all columns."""
    if special_values is None:
        return {}
    if hasattr(special_values, "keys"):
        given = named_columns("special_values", special_values, schema)
    else:
        given = dict.fromkeys(numeric_positions(schema), special_values)
    special = {}
    for position, codes in given.items():
        codes = list(codes) if np.iterable(codes) and not isinstance(codes, str) else [codes]
        if position in numeric_positions(schema):
            if not all(isinstance(x, Real) and np.isfinite(float(x)) for x in codes):
                raise ValueError(
                    f"special_values for the column {column_name(schema, position)!r} must be "
                    f"finite numbers; got {codes!r}. Missing values always have their own bin."
                )
            codes = sorted(set(map(float, codes)))
        special[position] = codes
    return special


def learn_bins(
    features: Features, sample: Sample, special: dict[int, list[Any]], max_bins: int
) -> list[Bins]:
    """The bins of each feature that has more than one. ``features`` must keep their NaN."""
    weight = None if sample.weight is None else sample.weight / row_weight(sample.weight)
    hits = sample.positive * (1.0 if weight is None else weight)
    positions, found = feature_positions(features.schema), []
    for position, values in zip(positions, _columns(features, positions), strict=True):
        codes, levels = special.get(position, []), features.schema["categories"].get(position)
        if levels is None:
            numbers = np.array(codes, dtype=float)
            rows = _number_slots(values, np.empty(0), numbers) == 0
            known = values[rows], sample.positive[rows], None if weight is None else weight[rows]
            edges = number_edges(*known, max_bins)
            slots = _number_slots(values, edges, numbers)
            groups = np.arange(len(edges) + len(numbers) + 2)
        else:
            edges, numbers, slots = None, np.empty(0), np.where(values < 0, len(levels), values)
            groups = np.arange(len(levels) + 1)
        counts = np.array([np.bincount(slots, x, len(groups)) for x in (weight, hits)])
        if levels:
            apart = set(map(meaning, codes))
            usual = [i for i, x in enumerate(levels) if x is not None and meaning(x) not in apart]
            groups += len(usual)
            groups[usual] = group_levels(counts[:, usual], max_bins)
        sizes, positives = (np.bincount(groups, x) for x in counts)
        if (kept := sizes >= FEWEST_ROWS).sum() > 1:
            of_slot = np.where(kept, kept.cumsum() - 1, -1)[groups]
            found.append(Bins(position, edges, numbers, of_slot, sizes[kept], positives[kept]))
    return found


def binned(features: Features, bins: list[Bins]) -> Features:
    """The same rows with each bin as a level, for a linear model."""
    schema = {
        "categories": {x.position: list(range(len(x.sizes))) for x in bins},
        "shares": {x.position: x.shares for x in bins},
    }
    columns = _columns(features, [x.position for x in bins])
    codes = [
        x.of_slot.astype(np.int16).take(x.slots_of(values))
        for x, values in zip(bins, columns, strict=True)
    ]
    return Features(schema, np.empty((len(features), 0)), codes)


def _columns(features: Features, positions: list[int]) -> Iterator[np.ndarray]:
    """These columns' numbers in double precision, or their levels' codes."""
    codes = dict(zip(features.schema["categories"], features.codes, strict=True))
    index = {position: i for i, position in enumerate(numeric_positions(features.schema))}
    is_sparse = sparse.issparse(features.numeric)
    numeric = features.numeric.tocsc() if is_sparse else features.numeric
    for position in positions:
        if position in codes:
            yield codes[position]
        else:
            i = index[position]
            values = numeric[:, i : i + 1].toarray()[:, 0] if is_sparse else numeric[:, i]
            yield np.ascontiguousarray(values, dtype=float)


def _number_slots(values: np.ndarray, edges: np.ndarray, special: np.ndarray) -> np.ndarray:
    slots = np.zeros(len(values), dtype=np.int16)
    for edge in edges:  # for so few, several times as fast as a binary search
        slots += values >= edge
    for slot, code in enumerate(special, len(edges) + 1):
        slots[(values == code) | (values == np.float32(code))] = slot
    slots[np.isnan(values)] = len(edges) + len(special) + 1
    return slots
