from importlib.resources import files

import pandas as pd
import pytest

from fairtrain.datasets import load_adult, load_compas, load_credit_default, load_german


@pytest.mark.parametrize(
    ("load", "arguments", "shape", "sensitive"),
    [
        (load_adult, (), (48_842, 11), ["sex", "race"]),
        (load_adult, ("complete",), (45_222, 11), ["sex", "race"]),
        (load_adult, ("zafar",), (45_222, 11), ["sex", "race"]),
        (load_compas, (), (6_172, 7), ["race", "sex"]),
        (load_compas, ("two_races",), (5_278, 7), ["race", "sex"]),
        (load_compas, ("zafar",), (5_278, 3), ["race", "sex"]),
        (load_compas, ("all",), (7_214, 7), ["race", "sex"]),
        (load_german, (), (1_000, 18), ["sex", "age_group"]),
        (load_credit_default, (), (30_000, 20), ["sex", "age_group", "marital_status"]),
    ],
)
def test_published_sizes_in_the_common_shape(check_bunch, load, arguments, shape, sensitive):
    bunch = load(*arguments)
    check_bunch(bunch)
    assert bunch.data.shape == shape
    assert list(bunch.sensitive_features) == sensitive


@pytest.mark.parametrize("load", [load_adult, load_compas])
def test_unknown_subset_lists_the_choices(load):
    with pytest.raises(ValueError, match=r"subset must be one of .*'zafar'.*got 'train'"):
        load("train")


def test_editing_one_table_changes_no_other():
    german = load_german()
    german.data.loc[0, "credit_amount"] = -1
    german.target[0] = 0
    for frame in (german.frame, load_german().frame):
        assert frame.loc[0, ["credit_amount", "good_credit"]].tolist() == [1169, 1]


@pytest.mark.parametrize(
    ("subset", "split", "high_income"),
    [
        ("all", {"train": 32_561, "test": 16_281}, 0.2393),
        ("complete", {"train": 30_162, "test": 15_060}, 0.2478),
    ],
)
def test_adult_agrees_with_its_uci_documentation(subset, split, high_income):
    adult = load_adult(subset)
    assert adult.frame["split"].value_counts().to_dict() == split
    assert adult.target.mean() == pytest.approx(high_income, abs=5e-5)
    assert not {"fnlwgt", "split"} & set(adult.data)


def test_adult_unknowns_are_missing_values():
    missing = load_adult().data.isna().sum()
    assert missing[missing > 0].to_dict() == {
        "workclass": 2799,
        "occupation": 2809,
        "native_country": 857,
    }


def test_adult_zafar_merges_country_and_education_only():
    complete, zafar = load_adult("complete").frame, load_adult("zafar").frame
    merged = ["education", "native_country"]
    pd.testing.assert_frame_equal(zafar.drop(columns=merged), complete.drop(columns=merged))
    assert set(zafar["native_country"]) == {"United-States", "Other"}
    assert (zafar["native_country"] == "Other").equals(
        complete["native_country"] != "United-States"
    )
    assert zafar["education"].nunique() == 10
    assert (zafar["education"] == "Preschool-8th").equals(zafar["education_num"] <= 4)
    assert (zafar["education"] == "9th-12th").equals(zafar["education_num"].between(5, 8))


@pytest.mark.parametrize(
    ("race", "table"),
    [("African-American", [[990, 805], [532, 1369]]), ("Caucasian", [[1139, 349], [461, 505]])],
)
def test_compas_gives_propublicas_table(race, table):
    frame = load_compas("all").frame
    rows = frame[frame["race"] == race]
    counts = pd.crosstab(rows["two_year_recid"], rows["score_text"] != "Low")
    assert counts.to_numpy().tolist() == table


def test_compas_file_holds_nothing_that_names_a_person_or_follows_the_outcome():
    with (files("fairtrain.datasets") / "data" / "compas.csv.gz").open("rb") as file:
        bundled = set(pd.read_csv(file, compression="gzip", nrows=0))
    features = set(load_compas().data)
    assert features == {
        "age",
        "age_group",
        "charge_degree",
        "juvenile_felonies",
        "juvenile_misdemeanors",
        "juvenile_other",
        "priors_count",
    }
    others = {"race", "sex", "decile_score", "score_text", "two_year_recid", "passes_filter"}
    assert bundled == features | others


def test_compas_zafar_has_the_papers_features():
    zafar = load_compas("zafar")
    assert list(zafar.data) == ["age_group", "priors_count", "charge_degree"]
    assert zafar.sensitive_features["race"].value_counts().to_dict() == {
        "African-American": 3175,
        "Caucasian": 2103,
    }


def test_compas_age_groups_hold_the_ages_they_name():
    ages = load_compas("all").data.groupby("age_group", observed=True)["age"]
    assert ages.min().to_dict() == {"under 25": 18, "25 to 44": 25, "45 and over": 45}
    assert ages.max().to_dict() == {"under 25": 24, "25 to 44": 44, "45 and over": 96}


def test_german_groups_and_their_sources():
    german = load_german()
    assert german.target.sum() == 700
    assert (german.sensitive_features["sex"] == "Female").sum() == 310
    young = german.sensitive_features["age_group"] == "25 and under"
    assert young.equals(german.frame["age"] <= 25)
    assert not {"age", "personal_status"} & set(german.data)


def test_credit_default_groups_and_their_sources():
    credit = load_credit_default()
    groups = credit.sensitive_features
    assert credit.target.sum() == 6636
    assert groups["sex"].value_counts().to_dict() == {"Female": 18_112, "Male": 11_888}
    assert groups["marital_status"].value_counts().to_dict() == {
        "single": 15_964,
        "married": 13_659,
        "other": 377,
    }
    assert (groups["age_group"] == "25 and under").equals(credit.frame["age"] <= 25)
    assert "age" not in credit.data
    assert credit.frame.notna().all(axis=None)


def test_german_codes_are_all_spelt_out():
    frame = load_german().frame
    assert frame.notna().all(axis=None)
    for _, column in frame.select_dtypes("category").items():
        assert not column.cat.categories.str.fullmatch(r"A\d+").any()
