"""Loaders for the data sets that have no open licence, and so are downloaded on demand."""

import pandas as pd
from sklearn.utils import Bunch

from fairtrain.datasets.bunch import make_bunch
from fairtrain.datasets.cache import Folder, RemoteFile, cached_path

_SURVEY_URL = (
    "https://raw.githubusercontent.com/tailequy/fairness_dataset/"
    "abb5a18b822ba56a221c5311082e192e85000b95"
)
_LAW_SCHOOL_FILE = RemoteFile(
    url=f"{_SURVEY_URL}/experiments/data/law_school_clean.csv",
    sha256="23c1b173f3480beb7afc4957b107a9917dfc4a8dc9d87ea6034ec35222152452",
)
_DUTCH_CENSUS_FILE = RemoteFile(
    url=f"{_SURVEY_URL}/Dutch_census/dutch_census_2001.arff",
    sha256="0e7e3f32668919c239db820f625815e1ea834c71402cdea595e03ef08c8616ef",
)

_LAW_SCHOOL_DESCRIPTION = """\
Law School: US law students. The target is 1 for passing the bar exam.
Wightman, Law School Admission Council, 1998, as extracted by Le Quy et al. (2022).
No open licence. Known problems: datasets/law_school.md in the source.
"""
_DUTCH_CENSUS_DESCRIPTION = """\
Dutch census: working people in 2001. The target is 1 for a prestigious occupation.
Statistics Netherlands, as published by Le Quy et al. (2022).
No open licence. Known problems: datasets/dutch_census.md in the source.
"""

_DUTCH_REGIONS = {1: "Netherlands", 2: "rest of Europe", 3: "rest of the world"}
# The columns in file order, each with the codes that occur in it. The data card gives the source.
_DUTCH_LEVELS: dict[str, dict[int, str]] = {
    "sex": {2: "Female", 1: "Male"},
    "age_group": {code: f"{5 * code - 5} to {5 * code - 1}" for code in range(4, 16)},
    "household_position": {
        1110: "child",
        1121: "married without children",
        1122: "married with children",
        1131: "cohabiting without children",
        1132: "cohabiting with children",
        1140: "lone parent",
        1210: "living alone",
        1220: "other",
    },
    "household_size": {111: "1", 112: "2", 113: "3", 114: "4", 125: "5", 126: "6 or more"},
    "previous_residence": {1: "same region", 2: "elsewhere"},
    "citizenship": _DUTCH_REGIONS,
    "country_of_birth": _DUTCH_REGIONS,
    "education": {
        0: "pre-primary",
        1: "primary",
        2: "lower secondary",
        3: "upper secondary",
        4: "post-secondary",
        5: "tertiary",
    },
    "economic_status": {111: "employee", 112: "student with a job", 120: "self-employed or other"},
    "industry": {
        111: "agriculture and fishing",
        122: "mining, manufacturing and utilities",
        124: "construction",
        131: "trade and repair",
        132: "hotels and restaurants",
        133: "transport and communication",
        134: "finance",
        135: "real estate and business services",
        136: "public administration",
        137: "education",
        138: "health and social work",
        139: "other services",
    },
    "marital_status": {1: "single", 2: "married", 3: "widowed", 4: "divorced"},
}


def fetch_law_school(data_home: Folder = None, download_if_missing: bool = True) -> Bunch:
    """Load the Law School data: which of 20,798 students pass the bar exam.

    Parameters
    ----------
    data_home : path, default=None
        The folder that holds, or is to hold, ``law_school_clean.csv``. By default the
        environment variable ``FAIRTRAIN_DATA``, or else ``~/fairtrain_data``.
    download_if_missing : bool, default=True
        If False, never use the network.

    Returns
    -------
    Bunch
        ``data`` (what is known on admission: ``lsat``, ``ugpa``, ``enrollment``,
        ``family_income``, ``school_tier``), ``target`` (``pass_bar``), ``sensitive_features``
        (``race``, ``sex``), ``frame`` and ``DESCR``. Only ``frame`` has the grades earned in
        law school: the standardised first-year and overall averages ``zfygpa`` and ``zgpa``,
        and ``first_year_decile`` and ``third_year_decile``.

    Raises
    ------
    OSError
        If the file is missing and cannot be downloaded, or has the wrong checksum.

    See Also
    --------
    fairtrain.CounterfactualResiduals : The method that is usually shown on these rows.

    Examples
    --------
    >>> fetch_law_school().data.shape  # doctest: +SKIP
    (20798, 5)
    """
    table = pd.read_csv(cached_path(_LAW_SCHOOL_FILE, data_home, download_if_missing))
    frame = pd.DataFrame(
        {
            "lsat": table["lsat"],
            "ugpa": table["ugpa"],
            "enrollment": _decode(table["fulltime"], {1: "full-time", 2: "part-time"}),
            "family_income": table["fam_inc"].astype(int),
            "school_tier": table["tier"].astype(int),
            "zfygpa": table["zfygpa"],
            "zgpa": table["zgpa"],
            "first_year_decile": table["decile1b"].astype(int),
            "third_year_decile": table["decile3"].astype(int),
            "race": table["race"].astype("category"),
            "sex": _decode(table["male"], {0: "Female", 1: "Male"}),
            "pass_bar": table["pass_bar"].astype(int),
        }
    )
    return make_bunch(
        frame,
        target="pass_bar",
        sensitive=["race", "sex"],
        frame_only=["zfygpa", "zgpa", "first_year_decile", "third_year_decile"],
        description=_LAW_SCHOOL_DESCRIPTION,
    )


def fetch_dutch_census(data_home: Folder = None, download_if_missing: bool = True) -> Bunch:
    """Load the Dutch census of 2001: which of 60,420 people have a prestigious occupation.

    Parameters
    ----------
    data_home : path, default=None
        The folder that holds, or is to hold, ``dutch_census_2001.arff``. By default the
        environment variable ``FAIRTRAIN_DATA``, or else ``~/fairtrain_data``.
    download_if_missing : bool, default=True
        If False, never use the network.

    Returns
    -------
    Bunch
        ``data`` (10 categorical features), ``target`` (``prestigious_occupation``),
        ``sensitive_features`` (``sex``), ``frame`` and ``DESCR``.

    Raises
    ------
    OSError
        If the file is missing and cannot be downloaded, or has the wrong checksum.

    See Also
    --------
    load_adult : A census that needs no download.

    Examples
    --------
    >>> fetch_dutch_census().data.shape  # doctest: +SKIP
    (60420, 10)
    """
    # Below its "@" header lines, this ARFF file is plain CSV.
    table = pd.read_csv(
        cached_path(_DUTCH_CENSUS_FILE, data_home, download_if_missing),
        comment="@",
        names=[*_DUTCH_LEVELS, "occupation"],
        dtype={"occupation": str},
    )
    frame = pd.DataFrame(
        {name: _decode(table[name], levels) for name, levels in _DUTCH_LEVELS.items()}
    )
    frame["prestigious_occupation"] = (table["occupation"] == "2_1").astype(int)
    return make_bunch(
        frame,
        target="prestigious_occupation",
        sensitive=["sex"],
        description=_DUTCH_CENSUS_DESCRIPTION,
    )


def _decode(codes: pd.Series, levels: dict[int, str]) -> pd.Series:
    """Turn codes into a categorical of their labels, in the order of `levels`."""
    return codes.map(levels).astype(pd.CategoricalDtype(list(levels.values())))
