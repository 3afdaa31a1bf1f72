"""ProPublica's table of COMPAS error rates (2016), and the vendor's reply about calibration."""

import pandas as pd

from fairtrain import Audit, audit
from fairtrain.datasets import load_compas

from .common import new_figure, publish

RACES = {"African-American": "Black", "Caucasian": "White"}
COLUMNS = {
    "true_negatives": "TN",
    "false_positives": "FP",
    "false_negatives": "FN",
    "true_positives": "TP",
    "false_positive_rate": "FPR",
    "false_negative_rate": "FNR",
}
PUBLISHED = pd.DataFrame(
    [[990, 805, 532, 1369, 0.4485, 0.2799], [1139, 349, 461, 505, 0.2345, 0.4772]],
    index=list(RACES.values()),
    columns=list(COLUMNS.values()),
)


def audit_compas() -> Audit:
    """The tool's own decisions: a Medium or High score counts as predicting a new arrest."""
    frame = load_compas(subset="all").frame
    frame = frame[frame["race"].isin(RACES)]
    return audit(
        frame["two_year_recid"],
        (frame["score_text"] != "Low").astype(int),
        sensitive_features=frame["race"].astype(str).map(RACES),
        y_score=frame["decile_score"],
        favorable_label=0,
    )


def beside_published(result: Audit) -> pd.DataFrame:
    ours = result.table[list(COLUMNS)].rename(columns=COLUMNS)
    both = pd.concat({"ours": ours, "published": PUBLISHED}, names=["source", "race"])
    both[["FPR", "FNR"]] = both[["FPR", "FNR"]].map("{:.2%}".format)
    return both.swaplevel().sort_index()


def main() -> None:
    result = audit_compas()
    table, calibration = result.table, result.calibration
    low, high = (calibration[f"observed_rate_{end}"].unstack(0) for end in ("low", "high"))
    n_overlapping = int((low.max(axis=1) <= high.min(axis=1)).sum())

    def by_race(column: str) -> str:
        return " and ".join(
            f"{value:{'.3f' if column == 'auc' else '.1%'}}" for value in table[column]
        )

    figure, (left, right) = new_figure(1, 2, figsize=(12, 4))
    result.plot(left)
    result.plot(right, kind="calibration").set(
        xlabel="COMPAS decile", ylabel="Share arrested again within two years"
    )
    folder = publish(
        "propublica",
        "ProPublica and COMPAS: unequal error rates, similar calibration",
        text=[
            "ProPublica's side: among defendants who were not arrested again, the shares of Black "
            f"and white defendants rated Medium or High are {by_race('false_positive_rate')}. "
            f"Among those who were, the shares rated Low are {by_race('false_negative_rate')}.",
            "The vendor's side: a score means much the same in both groups. Precision is "
            f"{by_race('precision')}, AUC is {by_race('auc')}, and the two groups' 95% intervals "
            f"for the rate of new arrests overlap in {n_overlapping} of {len(low)} deciles.",
            f"Both are right. The base rates are {by_race('base_rate')}, and with unequal base "
            "rates, equal precision forces unequal error rates (Chouldechova 2017). The outcome "
            "is a new arrest, which is not the same as a new offence.",
        ],
        tables={"Ours beside ProPublica's table": beside_published(result), "Gaps": result.gaps},
        figures={"Error rates and calibration": figure},
        details={"Calibration": calibration},
    )
    result.to_html(folder / "audit.html", title="Audit of the COMPAS scores")


if __name__ == "__main__":
    main()
