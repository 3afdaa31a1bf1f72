"""Loaders for the data sets that ship with the package. ``datasets/build.py`` writes the files."""

from importlib.resources import files
from typing import Literal, get_args

import pandas as pd
from sklearn.utils import Bunch

from fairtrain.datasets.bunch import make_bunch
from fairtrain.utils.parameters import check_choice

AdultSubset = Literal["all", "complete", "zafar"]
CompasSubset = Literal["filtered", "two_races", "zafar", "all"]

_ADULT_DESCRIPTION = """\
Adult: people in the 1994 US census database. The target is 1 for an income above $50,000.
Becker and Kohavi, UCI Machine Learning Repository, DOI 10.24432/C5XW20, CC BY 4.0.
The two files are joined and the label recoded. Known problems: datasets/adult.md in the source.
"""
_COMPAS_DESCRIPTION = """\
COMPAS: defendants in Broward County, Florida. The target is 1 for a new arrest within two years.
Compiled by ProPublica from public records, github.com/propublica/compas-analysis.
Identifying columns are removed. Known problems: datasets/compas.md in the source.
"""
_GERMAN_DESCRIPTION = """\
German credit: borrowers at a German bank. The target is 1 for a good credit risk.
Hofmann, UCI Machine Learning Repository, DOI 10.24432/C5NC77, CC BY 4.0.
The codes are spelt out. Known problems: datasets/german.md in the source.
"""
_CREDIT_DEFAULT_DESCRIPTION = """\
Credit default: card holders in Taiwan in 2005. The target is 1 for a default in the next month.
Yeh and Lien, UCI Machine Learning Repository, DOI 10.24432/C55S3H, CC BY 4.0.
Columns are renamed and codes spelt out. Known problems: datasets/credit_default.md in the source.
"""

_ZAFAR_EDUCATION = {
    **dict.fromkeys(["Preschool", "1st-4th", "5th-6th", "7th-8th"], "Preschool-8th"),
    **dict.fromkeys(["9th", "10th", "11th", "12th"], "9th-12th"),
}
_NOT_IN_ZAFAR_COMPAS = ["age", "juvenile_felonies", "juvenile_misdemeanors", "juvenile_other"]


def load_adult(subset: AdultSubset = "all") -> Bunch:
    """Load the Adult census data: who earns more than $50,000 a year.

    Parameters
    ----------
    subset : {"all", "complete", "zafar"}, default="all"
        - ``"all"``: 48,842 rows. An unknown ``workclass``, ``occupation`` or
          ``native_country`` is a missing value.
        - ``"complete"``: the 45,222 rows with no missing value, as in Zemel et al. (2013).
        - ``"zafar"``: the complete rows as in Zafar et al. (2017). ``native_country`` is
          United-States or Other, and ``education`` merges Preschool to 8th and 9th to 12th.

    Returns
    -------
    Bunch
        ``data`` (11 features), ``target`` (``high_income``), ``sensitive_features`` (``sex``,
        ``race``), ``frame`` and ``DESCR``. Only ``frame`` has the census weight ``fnlwgt`` and
        ``split``, which is "train" or "test" as in the official files.

    See Also
    --------
    fetch_dutch_census : Another census.

    Examples
    --------
    >>> load_adult("complete").data.shape
    (45222, 11)
    """
    check_choice("subset", subset, get_args(AdultSubset))
    frame = _read_table("adult")
    if subset != "all":
        frame = frame.dropna()
    if subset == "zafar":
        # Mapping a categorical visits its levels, not its rows.
        education = frame["education"].map(lambda level: _ZAFAR_EDUCATION.get(level, level))
        country = frame["native_country"].map(
            lambda level: level if level == "United-States" else "Other"
        )
        frame = frame.assign(
            education=education.astype("category"), native_country=country.astype("category")
        )
    return make_bunch(
        frame,
        target="high_income",
        sensitive=["sex", "race"],
        frame_only=["fnlwgt", "split"],
        description=_ADULT_DESCRIPTION,
    )


def load_compas(subset: CompasSubset = "filtered") -> Bunch:
    """Load ProPublica's COMPAS data: who is arrested again within two years.

    Here 1 is the harmful outcome, so the favourable label is 0.

    Parameters
    ----------
    subset : {"filtered", "two_races", "zafar", "all"}, default="filtered"
        - ``"filtered"``: the 6,172 rows that pass ProPublica's filter.
        - ``"two_races"``: the 5,278 of those whose race is African-American or Caucasian.
        - ``"zafar"``: the same rows, with ``data`` cut to ``age_group``, ``priors_count`` and
          ``charge_degree`` as in Zafar et al. (2017). That paper also standardises
          ``priors_count`` and uses race and sex as features; both are left to the caller.
        - ``"all"``: the 7,214 rows of ProPublica's table of error rates.

    Returns
    -------
    Bunch
        ``data`` (7 features), ``target`` (``two_year_recid``), ``sensitive_features``
        (``race``, ``sex``), ``frame`` and ``DESCR``. Only ``frame`` has the COMPAS tool's own
        ``decile_score`` (1 to 10) and ``score_text`` (Low, Medium or High).

    See Also
    --------
    fairtrain.audit : Gives ProPublica's table of error rates.

    Examples
    --------
    >>> load_compas().data.shape
    (6172, 7)
    """
    check_choice("subset", subset, get_args(CompasSubset))
    frame = _read_table("compas")
    passes_filter = frame.pop("passes_filter")
    if subset != "all":
        frame = frame[passes_filter]
    if subset in ("two_races", "zafar"):
        frame = frame[frame["race"].isin(["African-American", "Caucasian"])]
    unused = _NOT_IN_ZAFAR_COMPAS if subset == "zafar" else []
    return make_bunch(
        frame,
        target="two_year_recid",
        sensitive=["race", "sex"],
        frame_only=["decile_score", "score_text", *unused],
        description=_COMPAS_DESCRIPTION,
    )


def load_german() -> Bunch:
    """Load the German credit data: which of 1,000 borrowers are good credit risks.

    Returns
    -------
    Bunch
        ``data`` (18 features), ``target`` (``good_credit``), ``sensitive_features`` (``sex``,
        and ``age_group``: "25 and under" or "over 25"), ``frame`` and ``DESCR``. Only ``frame``
        has ``age`` and ``personal_status``, from which the sensitive features are derived.

    See Also
    --------
    load_credit_default : A larger table of borrowers.

    Examples
    --------
    >>> load_german().data.shape
    (1000, 18)
    """
    return make_bunch(
        _read_table("german"),
        target="good_credit",
        sensitive=["sex", "age_group"],
        frame_only=["age", "personal_status"],
        description=_GERMAN_DESCRIPTION,
    )


def load_credit_default() -> Bunch:
    """Load the Taiwan credit data: which of 30,000 card holders default in the next month.

    Here 1 is the harmful outcome, so the favourable label is 0.

    Returns
    -------
    Bunch
        ``data`` (20 features), ``target`` (``default``), ``sensitive_features`` (``sex``,
        ``age_group``: "25 and under" or "over 25", and ``marital_status``), ``frame`` and
        ``DESCR``. Only ``frame`` has ``age``. The features are ``credit_limit``, ``education``,
        and six months of history, with 1 for the latest: ``delay_1`` to ``delay_6`` (months
        overdue; -2 to 0 for none), ``bill_1`` to ``bill_6`` and ``payment_1`` to ``payment_6``.

    See Also
    --------
    load_german : A small table of borrowers.

    Examples
    --------
    >>> load_credit_default().data.shape
    (30000, 20)
    """
    return make_bunch(
        _read_table("credit_default"),
        target="default",
        sensitive=["sex", "age_group", "marital_status"],
        frame_only=["age"],
        description=_CREDIT_DEFAULT_DESCRIPTION,
    )


def _read_table(name: str) -> pd.DataFrame:
    """Read a bundled file, with its text columns as categoricals."""
    with (files("fairtrain.datasets") / "data" / f"{name}.csv.gz").open("rb") as file:
        table = pd.read_csv(file, compression="gzip")
    text_columns = table.select_dtypes(exclude=["number", "bool"]).columns
    return table.astype(dict.fromkeys(text_columns, "category"))
