"""How often the audits' approximate 95% intervals cover: ``python -m benchmarks.audit_coverage``.

Samples are drawn from a large simulated population, whose own audit gives the true figures.
"""

import argparse
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit

from fairtrain import Parity, audit, audit_change

POPULATION = 400_000


@dataclass(frozen=True)
class ColumnModel:
    """A fitted model whose log-odds are one column of X."""

    column: int
    threshold: float

    def predict_proba(self, X: np.ndarray) -> np.ndarray:
        return expit(np.outer(X[:, self.column], [-1, 1]))

    def predict(self, X: np.ndarray) -> np.ndarray:
        return (expit(X[:, self.column]) > self.threshold).astype(int)


@dataclass(frozen=True)
class Case:
    """``shift`` is the last group's excess risk, of which the candidate keeps ``kept``."""

    rows: int
    shares: tuple[float, ...] = (0.7, 0.3)
    shift: float = 0.5
    kept: float = 0.3
    noise: float = 0.3
    intercept: float = -1.5
    selection_rate: float | None = None
    has_weights: bool = False
    is_estimated: bool = False
    cutoffs: Any = None

    def population(self, size: int = POPULATION) -> pd.DataFrame:
        rng, n_groups = np.random.default_rng(0), len(self.shares)
        chances = rng.dirichlet(1.5 * np.array(self.shares), size)
        group = (rng.random((size, 1)) > chances.cumsum(axis=1)[:, :-1]).sum(axis=1)
        own, excess = rng.normal(self.intercept, 1, size), self.shift * (group == n_groups - 1)
        return (
            pd.DataFrame(chances)
            .add_prefix("p")
            .assign(
                group=group,
                y=(rng.random(size) < expit(own + excess)).astype(int),
                current=own + excess + rng.normal(0, self.noise, size),
                candidate=own + self.kept * excess + rng.normal(0, self.noise, size),
                weight=rng.lognormal(0, 0.7, size),
            )
        )

    def audits(self, people: pd.DataFrame) -> dict[str, pd.DataFrame]:
        """Tables whose first column is a figure, and whose others are its limits."""
        names = [f"p{k}" for k in range(len(self.shares))]
        limits: dict[str, Any] = {"max_difference": 0.05, "cutoffs": self.cutoffs}
        requirement = Parity(probabilities=names if self.is_estimated else None, **limits)
        options: dict[str, Any] = {
            "constraints": requirement,
            "favorable_label": 0,
            "sensitive_features": people[names if self.is_estimated else ["group"]],
            "sample_weight": people["weight"] if self.has_weights else None,
        }
        X, threshold = people[["current", "candidate"]].to_numpy(), expit(self.intercept + 0.5)
        models = ColumnModel(0, threshold), ColumnModel(1, threshold)
        change = audit_change(
            *models, X, people["y"], selection_rate=self.selection_rate, **options
        )
        groups = change.groups.query("not is_reference")
        tables = {
            "performance": change.table.filter(like="change"),
            "gap, change": change.requirements.filter(like="change"),
            "gap": change.requirements[["current", "current_low", "current_high"]],
            "group's rate, change": change.groups.filter(like="rate_change"),
            "smd, change": groups.filter(like="smd_change"),
        }
        if self.is_estimated:
            report = audit(None, models[0].predict(X), **options)
            tables["estimated rate"] = report.compared_rates.filter(like="value")
        return tables

    def coverage(self, runs: int, size: int = POPULATION) -> dict[str, pd.Series]:
        """For each kind of figure, the share of samples in which each one was covered."""
        people, rng = self.population(size), np.random.default_rng(1)
        truth = {name: table.iloc[:, 0] for name, table in self.audits(people).items()}
        hits: dict[str, list[pd.Series]] = {name: [] for name in truth}
        for _ in range(runs):
            sample = people.take(rng.integers(size, size=self.rows)).reset_index(drop=True)
            for name, table in self.audits(sample).items():
                low, high = (table.iloc[:, k].reindex(truth[name].index) for k in (1, 2))
                hits[name].append(truth[name].between(low, high).astype(float).where(low.notna()))
        return {name: pd.concat(found, axis=1).mean(axis=1) for name, found in hits.items()}


CASES = {
    "2,000 rows": Case(2000),
    "70% selected": Case(2000, selection_rate=0.7),
    "alike models, no disparity": Case(2000, shift=0, noise=0.03),
    "five groups, one of 30 rows": Case(1000, (0.47, 0.25, 0.15, 0.1, 0.03)),
    "3% bad rate": Case(2000, intercept=-4.1, selection_rate=0.7),
    "sampling weights": Case(2000, has_weights=True),
    "probabilities of three groups": Case(2000, (0.6, 0.3, 0.1), is_estimated=True),
    "every cut-off": Case(2000, cutoffs="all", kept=0),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=1000)
    parser.add_argument("cases", nargs="*", default=list(CASES))
    arguments = parser.parse_args()
    for name in arguments.cases:
        found = pd.concat(
            {
                k: v.set_axis(list(map(str, v.index)))
                for k, v in CASES[name].coverage(arguments.runs).items()
            }
        )
        print(f"{name}: mean {found.mean():.3f}, lowest {found.min():.3f} for {found.idxmin()}")
        print("   ", found.groupby(level=0).mean().round(3).to_dict(), flush=True)


if __name__ == "__main__":
    main()
