"""Rebuild the files that ship in ``fairtrain/datasets/data`` from the published originals.

The data cards beside this script say where the originals come from.
"""

import argparse
import hashlib
from pathlib import Path

import pandas as pd

BUNDLED_FOLDER = Path(__file__).resolve().parents[1] / "fairtrain" / "datasets" / "data"

SHA256 = {
    "adult.data": "5b00264637dbfec36bdeaab5676b0b309ff9eb788d63554ca0a249491c86603d",
    "adult.test": "a2a9044bc167a35b2361efbabec64e89d69ce82d9790d2980119aac5fd7e9c05",
    "german.data": "b21f3d81db8071257d5ff1deaeba1fd4303b62712e6fcc9715c7a86202cb5871",
    "compas-scores-two-years.csv": (
        "c451db85908b2f7fef1d83203bedf6b71ecda0d5af468d82ae62178f91d0cc7d"
    ),
    "credit-card-clients.csv": "7cfc3bb35b6986be40cccb5d490806f082b46f93afafdce27fd7f409eb5abb02",
}

ADULT_COLUMNS = [
    "age",
    "workclass",
    "fnlwgt",
    "education",
    "education_num",
    "marital_status",
    "occupation",
    "relationship",
    "race",
    "sex",
    "capital_gain",
    "capital_loss",
    "hours_per_week",
    "native_country",
    "income",
]

# The original names real people. Only the columns listed here ever leave it.
COMPAS_COLUMNS = {
    "age": "age",
    "age_cat": "age_group",
    "juv_fel_count": "juvenile_felonies",
    "juv_misd_count": "juvenile_misdemeanors",
    "juv_other_count": "juvenile_other",
    "priors_count": "priors_count",
    "c_charge_degree": "charge_degree",
    "race": "race",
    "sex": "sex",
    "decile_score": "decile_score",
    "score_text": "score_text",
    "two_year_recid": "two_year_recid",
}
COMPAS_LEVELS = {
    # The original's labels misplace the 45-year-olds, who are all in its oldest group.
    "age_group": {
        "Less than 25": "under 25",
        "25 - 45": "25 to 44",
        "Greater than 45": "45 and over",
    },
    "charge_degree": {"F": "felony", "M": "misdemeanor"},
}

# The columns in file order, each with UCI's code table, or None where it holds numbers.
GERMAN_COLUMNS: dict[str, dict[str, str] | None] = {
    "checking_account": {
        "A11": "overdrawn",
        "A12": "under 200 DM",
        "A13": "200 DM or more",
        "A14": "no account",
    },
    "duration_months": None,
    "credit_history": {
        "A30": "no credits or all repaid",
        "A31": "all repaid at this bank",
        "A32": "repaid on time so far",
        "A33": "past delays",
        "A34": "critical or credits elsewhere",
    },
    "purpose": {
        "A40": "new car",
        "A41": "used car",
        "A42": "furniture or equipment",
        "A43": "radio or television",
        "A44": "domestic appliances",
        "A45": "repairs",
        "A46": "education",
        "A48": "retraining",
        "A49": "business",
        "A410": "other",
    },
    "credit_amount": None,
    "savings": {
        "A61": "under 100 DM",
        "A62": "100 to 499 DM",
        "A63": "500 to 999 DM",
        "A64": "1000 DM or more",
        "A65": "unknown or no account",
    },
    "employment_duration": {
        "A71": "unemployed",
        "A72": "under 1 year",
        "A73": "1 to 3 years",
        "A74": "4 to 6 years",
        "A75": "7 years or more",
    },
    "installment_rate": None,
    "personal_status": {
        "A91": "male, divorced or separated",
        "A92": "female, divorced, separated or married",
        "A93": "male, single",
        "A94": "male, married or widowed",
    },
    "other_debtors": {"A101": "none", "A102": "co-applicant", "A103": "guarantor"},
    "residence_duration": None,
    "property": {
        "A121": "real estate",
        "A122": "building savings or life insurance",
        "A123": "car or other",
        "A124": "unknown or none",
    },
    "age": None,
    "other_installment_plans": {"A141": "bank", "A142": "stores", "A143": "none"},
    "housing": {"A151": "rented", "A152": "owned", "A153": "free"},
    "existing_credits": None,
    "job": {
        "A171": "unemployed or unskilled non-resident",
        "A172": "unskilled resident",
        "A173": "skilled",
        "A174": "management or self-employed",
    },
    "dependents": None,
    "telephone": {"A191": "no", "A192": "yes"},
    "foreign_worker": {"A201": "yes", "A202": "no"},
    "credit_risk": None,
}

# The original numbers the months back from September 2005, and calls the first delay PAY_0.
CREDIT_DEFAULT_COLUMNS = {
    "LIMIT_BAL": "credit_limit",
    "SEX": "sex",
    "EDUCATION": "education",
    "MARRIAGE": "marital_status",
    "AGE": "age",
    "PAY_0": "delay_1",
    **{f"PAY_{month}": f"delay_{month}" for month in range(2, 7)},
    **{f"BILL_AMT{month}": f"bill_{month}" for month in range(1, 7)},
    **{f"PAY_AMT{month}": f"payment_{month}" for month in range(1, 7)},
    "default payment": "default",
}
CREDIT_DEFAULT_LEVELS = {
    "sex": {1: "Male", 2: "Female"},
    "education": {1: "graduate school", 2: "university", 3: "high school"},
    "marital_status": {1: "married", 2: "single"},
}


def build_adult(originals: Path) -> pd.DataFrame:
    """Join the two Adult files and record which one each row came from."""
    parts = [
        pd.read_csv(
            originals / name, names=ADULT_COLUMNS, skipinitialspace=True, na_values="?", comment="|"
        ).assign(split=split)
        for name, split in [("adult.data", "train"), ("adult.test", "test")]
    ]
    adult = pd.concat(parts, ignore_index=True)
    # The test file ends each label with a full stop.
    adult["high_income"] = adult.pop("income").str.startswith(">50K").astype(int)
    return adult


def build_compas(originals: Path) -> pd.DataFrame:
    """Keep the analysis columns, and one flag in place of those that the filter reads."""
    # "N/A" is a value of score_text that the filter asks about, not a missing one.
    original = pd.read_csv(
        originals / "compas-scores-two-years.csv", keep_default_na=False, na_values=""
    )
    compas = original[list(COMPAS_COLUMNS)].rename(columns=COMPAS_COLUMNS).replace(COMPAS_LEVELS)
    compas["passes_filter"] = (
        original["days_b_screening_arrest"].between(-30, 30)
        & (original["is_recid"] != -1)
        & (original["c_charge_degree"] != "O")
        & (original["score_text"] != "N/A")
    )
    return compas


def build_german(originals: Path) -> pd.DataFrame:
    """Spell out the codes, and derive the sensitive features and the 0/1 label."""
    german = pd.read_csv(originals / "german.data", sep=" ", names=list(GERMAN_COLUMNS))
    german = german.replace({name: codes for name, codes in GERMAN_COLUMNS.items() if codes})
    german["sex"] = german["personal_status"].str.split(",").str[0].str.capitalize()
    german["age_group"] = age_group(german["age"])
    german["good_credit"] = (german.pop("credit_risk") == 1).astype(int)
    return german


def build_credit_default(originals: Path) -> pd.DataFrame:
    """Name the columns, spell out the codes, and derive the age group."""
    credit = pd.read_csv(originals / "credit-card-clients.csv")
    credit = credit.rename(columns=CREDIT_DEFAULT_COLUMNS)
    for name, levels in CREDIT_DEFAULT_LEVELS.items():
        credit[name] = credit[name].map(levels).fillna("other")
    return credit.assign(age_group=age_group(credit["age"]))


def age_group(age: pd.Series) -> pd.Series:
    """Set the young borrowers apart."""
    return (age > 25).map({False: "25 and under", True: "over 25"})


def check_originals(originals: Path) -> None:
    """Stop unless every original is there and is the published file."""
    for name, expected in SHA256.items():
        path = originals / name
        if not path.is_file():
            raise SystemExit(f"{path} is missing. Its data card says where to get it.")
        found = hashlib.sha256(path.read_bytes()).hexdigest()
        if found != expected:
            raise SystemExit(f"{path} is not the original: SHA-256 {found}, expected {expected}.")


def write_table(table: pd.DataFrame, path: Path) -> None:
    """Write a compressed CSV whose bytes depend on neither the clock nor the line ending."""
    table.to_csv(path, index=False, lineterminator="\n", compression={"method": "gzip", "mtime": 0})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("originals", type=Path, help=f"folder that holds {', '.join(SHA256)}")
    parser.add_argument(
        "--output", type=Path, default=BUNDLED_FOLDER, help="default: the package's data folder"
    )
    arguments = parser.parse_args()

    check_originals(arguments.originals)
    arguments.output.mkdir(parents=True, exist_ok=True)
    for build in [build_adult, build_compas, build_german, build_credit_default]:
        path = arguments.output / f"{build.__name__.removeprefix('build_')}.csv.gz"
        write_table(build(arguments.originals), path)
        print(f"Wrote {path}")


if __name__ == "__main__":
    main()
