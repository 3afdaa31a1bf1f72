"""Checks and warnings on whether a bound means what it seems to."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import product

import numpy as np
from scipy.special import ndtr

from ..data.columns import Label, are_repeats, row_weight
from ..data.partition import Partition
from ..data.probabilities import EstimatedPartition
from ..data.sample import Sample
from ..exceptions import BoundNotMetError
from ..utils.notices import listing, warn
from .bound import Bound
from .bounds import Bounds
from .cells import Cells
from .comparison import Comparison, worst_gaps
from .constraints import Constraint, Difference, Tables
from .costs import Costs
from .criteria import RATES, Rate, extremes, gaps, quotient
from .cutoffs import selects
from .uncertainty import effective_table, squared_weights

_LOOSEN = "Loosen the bound, or merge small groups."
# For each coefficient. With fewer, a search is quick, and sometimes finds a model that selects few.
_MANY_GROUPS, _OUTSIDE = 6, 2
_KNOWN_TAIL = 0.01  # how often rows of known group refuse a model that is right at its bound


def check_comparable(sample: Sample, rates: Sequence[Rate]) -> None:
    """Warn of groups for which the labels leave a rate undefined; raise if under two are left."""
    for rate, partition, groups in _undefined(sample, rates):
        if partition.n_groups - len(groups) < 2:
            raise BoundNotMetError(
                f"The {rate.name} is undefined for {listing(groups)}, with no rows of the class "
                "that it counts. Fewer than two groups are left, so the gap is NaN for every "
                "model. Choose another criterion, or merge groups."
            )
    warn_undefined(sample, rates)


def check_requirements(sample: Sample, bounds: Bounds) -> None:
    """``check_comparable`` for each requirement, and then for each stratum and reference."""
    for bound in bounds.bounds:
        own = [x for x in bound.comparisons if x.partition < len(sample.partitions)]
        partitions = [sample.partitions[k] for k in dict.fromkeys(x.partition for x in own)]
        check_comparable(replace(sample, partitions=partitions), bound.rates)
        for x in own:
            partition = sample.partitions[x.partition]
            if not _is_within_a_class(x.rate) or (x.reference is None and not partition.has_strata):
                continue
            table = partition.table(sample.positive, sample.positive, sample.weight)
            if np.isnan(x.gaps(table)[0]):
                empty = [partition.labels[g] for g in x.groups or () if not x.rate.trials(table)[g]]
                raise BoundNotMetError(
                    f"No model can meet {bound}: the rate is undefined for {listing(empty)}, with "
                    "no rows of the class that it counts, which leaves nothing to compare. Set "
                    "min_group_size, or merge groups or strata."
                )


def check_known_groups(sample: Sample, scores: np.ndarray, bounds: Bounds) -> None:
    """Raise if the rows with a probability of 1 show that a bound on estimates does not hold."""
    parts = enumerate(sample.partitions)
    known = {k: x.known() for k, x in parts if isinstance(x, EstimatedPartition)}
    if not any(x.totals().any() for x in known.values()):
        return
    cuts, weight = bounds.cutoffs.place(scores, sample, Cells(sample)), sample.weight
    for bound, (number, partition) in product(bounds.bounds, known.items()):
        own = [x for x in bound.comparisons if x.partition % len(sample.partitions) == number]
        for x in own:
            decisions = selects(scores, cuts[x.partition // len(sample.partitions)], sample)
            table, squares = (
                partition.table(sample.positive, decisions, x)
                for x in (weight, squared_weights(weight))
            )
            counts = effective_table(x.rate, table, None if weight is None else squares)
            if 0 < bound.excess(*x.best_case_gaps(counts, _KNOWN_TAIL / len(own))) < np.inf:
                raise BoundNotMetError(
                    f"fit cannot tell whether a model meets {bound}. The estimates do, but the "
                    f"{partition.totals().sum():,} rows of known group show a "
                    f"{bound.describe(*x.gaps(table))}, which is beyond chance. Either the "
                    "probabilities are not calibrated, or features follow them directly. To "
                    "hold the bound on those rows too, add Parity(by=...) on their groups, "
                    'with missing_groups="ignore".'
                )


def warn_of_other_outcome(sample: Sample, tables: Tables, bounds: Bounds) -> None:
    """For a user who named neither label, and may mean the ratio of the other one."""
    for bound in bounds.bounds:
        own = [x for x in bound.comparisons if x.rate == RATES["selection_rate"]]
        if bound.min_ratio is None or not own or own[0].reference is not None:
            continue
        swapped = [table[:, [1, 0, 3, 2]] for table in tables]
        counted, other = (float(worst_gaps(own, x)[1]) for x in (tables, swapped))
        if other < bound.min_ratio:
            positive, negative = sample.labels(np.array([True, False])).tolist()
            warn(
                f"{bound} holds for the decision {positive!r}, with a ratio of {counted:.3f}, but "
                f"the ratio of the decision {negative!r} is {other:.3f}. Name the one that people "
                f"want: favorable_label={positive!r} keeps this model, and "
                f"favorable_label={negative!r} bounds the other ratio."
            )


def reported_gaps(sample: Sample, tables: Tables, rates: Sequence[Rate]) -> tuple[float, float]:
    """A fitted model's difference and ratio; the ratio is NaN if we had to pick ``pos_label``."""
    difference, ratio = gaps(tables, rates)
    return float(difference), float(ratio) if sample.knows_pos_label else np.nan


def may_be_useless(table: np.ndarray, costs: Costs) -> bool:
    """Whether ``warn_if_useless`` could warn, even if the unconstrained model were perfect."""
    return bool(costs.of(counts := table.sum(axis=0)) > 0.9 * costs.of_best_constant(counts))


def warn_if_useless(
    table: np.ndarray, unconstrained: np.ndarray, costs: Costs, advice: str = ""
) -> None:
    """Warn if the bound leaves under a tenth of the gain, or if everyone is decided alike."""
    counts, advice = table.sum(axis=0), advice or cutoff_advice(unconstrained, costs) or _LOOSEN
    constant = 1 - costs.of_best_constant(counts)
    reached, free = 1 - costs.of(counts), 1 - costs.of(unconstrained.sum(axis=0))
    alike = "The model gives every row the same decision. " * is_constant(table)
    baseline = "a random choice" if costs.fixed_rate else "the best constant decision"
    if free - constant > (1 - constant) / 100 and reached - constant < (free - constant) / 10:
        warn(
            f"{alike}The bound leaves under a tenth of the unconstrained model's accuracy gain "
            f"over {baseline}: {reached:.3f}, against {free:.3f} unconstrained and "
            f"{constant:.3f} for that. {advice}"
        )
    elif alike:
        warn(alike + advice)


def likely_cause(
    sample: Sample, tables: Tables, unconstrained: Tables, bounds: Bounds, costs: Costs
) -> str:
    """Why no good model meets the bound, and the setting that helps."""
    if sample.target is None and (advice := cutoff_advice(unconstrained[0], costs)):
        return advice
    if advice := chance_advice(sample, bounds):
        return advice
    found = [x for bound in bounds.bounds for x, _ in _small_groups(sample, tables, bound)]
    if small := dict.fromkeys(label for labels in found for label in labels):
        return (
            f"The groups {listing(small)} are too small for this bound: merge them, leave them "
            "out with min_group_size, or loosen it."
        )
    return "The features cannot rank the rows well and meet this bound too. Loosen it."


def chance_advice(sample: Sample, bounds: Bounds) -> str:
    """Advice if groups with one distribution of scores would, on these rows, break a bound."""
    for bound in bounds.bounds:
        gap, label, n_rows = noisiest_scan(sample, bound.comparisons)
        if gap > bound.stated.get("max_difference", 1):
            return (
                f"The group {label!r} has {n_rows:,.0f} rows that count, so chance alone gives a "
                f"gap of about {gap:.2f} at some cut-off. Allow that much, merge small groups, or "
                "set min_group_size."
            )
    return ""


def is_hopeless(
    sample: Sample, constraints: Sequence[Constraint], tables: Tables, n_coefficients: int
) -> bool:
    """Whether the limits are so far within chance that no long search repays.

    So it is if there are many groups, of which chance puts far more outside their limit than a
    model has coefficients to offset; or if a limit at every cut-off is under half of chance's gap.
    """
    differences, outside = [x for x in constraints if isinstance(x, Difference)], []
    for x in differences:
        if x.partition < len(sample.partitions):
            table = tables[x.partition] / row_weight(sample.weight, sample.stands_for)
            rate, trials = x.rate.values(table.sum(axis=0)), x.among(x.rate.trials(table))
            errors = np.sqrt(np.abs(rate * (1 - rate) + 1e-12) / trials[trials > 0])
            outside += list(2 * ndtr(-x.limit / 2 / errors))
    if len(outside) > _MANY_GROUPS * n_coefficients and sum(outside) > _OUTSIDE * n_coefficients:
        return True
    gaps = [x for x in differences if x.is_scanned]
    by_limit = {x.limit: [y for y in gaps if y.limit == x.limit] for x in gaps}
    return any(noisiest_scan(sample, scans)[0] > 2 * limit for limit, scans in by_limit.items())


def noisiest_scan(sample: Sample, comparisons: Sequence[Comparison]) -> tuple[float, Label, float]:
    """The largest ``chance_gap`` of those at every cut-off, with its smallest group's rows."""
    weight = sample.weight if sample.weight is not None and are_repeats(sample.weight) else None
    tables = replace(sample, weight=weight).tables(sample.positive)
    found: list[tuple[float, Label, float]] = [(0.0, None, 0.0)]
    for x in filter(lambda x: x.is_scanned, comparisons):
        number = x.partition % len(tables)
        partition, table = sample.partitions[number], tables[number]
        trials = x.rate.trials(table)
        group = min(x.groups or (), key=lambda group: trials[group] or np.inf)
        found.append((x.chance_gap(table), partition.labels[group], trials[group]))
    return max(found, key=lambda entry: entry[0])


def cutoff_advice(unconstrained: np.ndarray, costs: Costs) -> str:
    """Advice if even the unconstrained model puts hardly anyone on one side of the cutoff."""
    counts = unconstrained.sum(axis=0)
    base_rate, selected = (
        float(RATES[name].values(counts)) for name in ("base_rate", "selection_rate")
    )
    if costs.fixed_rate or _rarer_share(counts) >= min(base_rate, 1 - base_rate) / 5:
        return ""
    return (
        f"Even with no bound, {selected:.1%} of the rows lie above a probability threshold of "
        f"{costs.threshold:g}, where {base_rate:.1%} have the label. Set threshold or class_weight "
        f"by what the two errors cost; near {base_rate:.2g}, it selects the rows above the average."
    )


def is_constant(table: np.ndarray) -> bool:
    """Whether every row gets the same decision."""
    return _rarer_share(table.reshape(-1, 4).sum(axis=0)) == 0


def _rarer_share(counts: np.ndarray) -> float:
    return float(min(counts[::2].sum(), counts[1::2].sum()) / counts.sum())


def warn_small_groups(sample: Sample, tables: Tables, bound: Bound, cause: str = "") -> None:
    """``cause`` is another reason than the groups' sizes that their rates rest on few rows."""
    for labels, smallest in _small_groups(sample, tables, bound):
        warn(
            f"One row moves a rate by more than the bound allows in the groups {listing(labels)} "
            f"(the smallest has {smallest:,.0f} rows that count for it). The bound fits their "
            f"noise at the cost of accuracy. {cause or 'Loosen it, or merge small groups.'}"
        )


def _small_groups(
    sample: Sample, tables: Tables, bound: Bound
) -> Iterator[tuple[list[Label], float]]:
    """By partition: the groups in which one row moves a rate by more than the bound allows."""
    weight = sample.weight
    repeats = weight if weight is not None and are_repeats(weight) else sample.stands_for
    size = len(sample.partitions)
    for number, partition in enumerate(sample.partitions):
        compared = [x for x in bound.compared(len(tables)) if x.partition % size == number]
        # Surveys weigh groups differently, so each group has its own weight of one row.
        sizes = partition.totals(repeats)
        row = quotient(partition.totals(weight), sizes)
        fewest = np.full(partition.n_groups, np.inf)
        for comparison in compared:
            rate, groups = comparison.rate, comparison.among(np.arange(partition.n_groups))
            table = tables[comparison.partition]
            allowed = np.inf if bound.max_difference is None else bound.max_difference
            if bound.min_ratio is not None:
                allowed = min(
                    allowed, float(extremes(rate.values(table)[groups])[1]) * (1 - bound.min_ratio)
                )
            rows = quotient(rate.trials(table), row)[groups]
            if allowed > 0:
                is_small = (rows > 0) & (rows < 1 / allowed)
                fewest[groups] = np.fmin(fewest[groups], np.where(is_small, rows, np.inf))
        if len(small := np.flatnonzero(fewest < np.inf)):
            yield [partition.labels[group] for group in small], fewest.min()


def warn_undefined(sample: Sample, rates: Sequence[Rate]) -> None:
    """Name the groups for which the labels alone leave a rate undefined."""
    for rate, _, groups in _undefined(sample, rates):
        warn(
            f"The {rate.name} is undefined for {listing(groups)}, with no "
            f"{'positive' if rate.denominator[3] else 'negative'} rows. It is NaN there and left "
            "out of the gap."
        )


def _is_within_a_class(rate: Rate) -> bool:
    return not (rate.conditions_on_decisions or all(rate.denominator))


def _undefined(
    sample: Sample, rates: Sequence[Rate]
) -> Iterator[tuple[Rate, Partition, list[Label]]]:
    # Only a rate within one class can lack rows, so for the others no row need be counted.
    if within := list(filter(_is_within_a_class, rates)):
        for partition, table in zip(sample.partitions, sample.tables(sample.positive), strict=True):
            for rate in within:
                if len(empty := np.flatnonzero(rate.trials(table) == 0)):
                    yield rate, partition, [partition.labels[group] for group in empty]
