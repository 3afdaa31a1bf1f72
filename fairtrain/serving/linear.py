"""A linear model, column by column."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from ..data.features import Features, completed, refuse_missing
from ..data.schema import Schema, feature_positions, indicated, numeric_positions
from .graph import Graph, Value
from .inputs import GraphFeatures


@dataclass(frozen=True)
class LinearScore:
    """``weights`` are in the order of ``encoded_names``."""

    schema: Schema
    weights: np.ndarray
    intercept: float
    scale = 1.0, 0.0

    @property
    def knows_average(self) -> bool:
        """Models of stored format 1 kept no means and no shares."""
        has_shares = all(x.any() for x in self.schema["shares"].values() if len(x))
        return has_shares and not np.isnan(self.schema["typical"]).any()

    def _parts(self) -> tuple[np.ndarray, np.ndarray, list[np.ndarray]]:
        """The slopes, the effect of each number's absence, and the score of each level.

        The last entry for a column of levels is their mean, which the code -1 picks.
        """
        shares, flagged = self.schema["shares"].values(), indicated(self.schema)
        sizes = [len(self.schema["typical"]), len(flagged), *map(len, shares)]
        slopes, flags, *levels = np.split(self.weights, np.cumsum(sizes)[:-1])
        absent = np.zeros(len(slopes))
        absent[flagged] = flags
        return slopes, absent, [np.append(x, p @ x) for x, p in zip(levels, shares, strict=True)]

    def read(self, features: Features) -> Features:
        refuse_missing(features := completed(features))
        return features

    def contributions(self, features: Features) -> tuple[np.ndarray, float]:
        """Measured from the training means, since a zero may be far from any applicant."""
        slopes, absent, levels = self._parts()
        means, flagged = np.nan_to_num(self.schema["typical"]), indicated(self.schema)
        numbers = features.numeric
        numbers = numbers.toarray() if sparse.issparse(numbers) else numbers
        numeric = (numbers[:, : len(slopes)] - means) * slopes
        # Where most rows lack a number, such as the age of a past default, having one is the harm.
        usual = self.schema["missing_shares"] if flagged else np.zeros(0)
        numeric[:, flagged] += (numbers[:, len(slopes) :] - usual) * absent[flagged]
        by_position = np.zeros((len(features), self.schema["width"]))
        by_position[:, numeric_positions(self.schema)] = numeric
        for p, own, codes in zip(self.schema["categories"], levels, features.codes, strict=True):
            by_position[:, p] = own[codes] - own[-1]
        baseline = self.intercept + means @ slopes + usual @ absent[flagged]
        baseline += sum(own[-1] for own in levels)
        return by_position[:, feature_positions(self.schema)], float(baseline)

    def write(self, graph: Graph, features: GraphFeatures) -> Value:
        slopes, absent, levels = self._parts()
        terms = [graph.add("Gather", *pair) for pair in zip(levels, features.codes, strict=True)]
        if features.numeric is not None:
            is_missing = graph.add("IsNaN", features.numeric)
            numbers = graph.add("Where", is_missing, self.schema["typical"], features.numeric)
            products = graph.add("Mul", numbers, slopes)
            if absent.any():
                flags = graph.add("Where", is_missing, absent, 0.0)
                products = graph.add("Add", products, flags)
            total = graph.add("ReduceSum", products, [1], keepdims=0)
            if np.isnan(self.schema["typical"]).any():  # stored format 1
                total = graph.refusing(total, is_missing, "The input contains NaN")
            terms.append(total)
        return graph.total(self.intercept, terms)
