"""The exported graph against ``predict``, as onnxruntime runs it."""

import pickle
import subprocess
import sys

import numpy as np
import onnxruntime
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

import fairtrain
from fairtrain import to_onnx
from fairtrain.data.levels import RARE, encode_levels
from fairtrain.serving.graph import Graph
from fairtrain.serving.text import level_codes
from tests.serving.models import FAMILIES, KINDS, first_release, fit, fitted, loans, new_loans


def session_of(exported):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(exported.SerializeToString(), options)


def feed(session, X):
    if not isinstance(X, pd.DataFrame):
        return {"X": X.astype(float)}
    types = {"tensor(double)": float, "tensor(string)": object}
    return {x.name: X[x.name].to_numpy(types[x.type]) for x in session.get_inputs()}


def assert_served_alike(model, X):
    session = session_of(to_onnx(model))
    decisions, probabilities = session.run(None, feed(session, X))
    np.testing.assert_allclose(probabilities, model.predict_proba(X), atol=1e-12, rtol=0)
    assert decisions.tolist() == model.predict(X).tolist()


@pytest.mark.parametrize("kind", KINDS)
def test_raw_rows_are_read_as_predict_reads_them(kind):
    assert_served_alike(fitted(kind), new_loans())
    assert_served_alike(fitted(kind), new_loans().tail(1))


def test_a_process_without_fairtrain_gives_the_decisions(tmp_path):
    X, jobs = new_loans(), []
    for kind in FAMILIES:
        exported = to_onnx(fitted(kind))
        jobs.append((exported.SerializeToString(), feed(session_of(exported), X)))
    script = """
import pickle, sys, onnxruntime
for model, rows in pickle.load(sys.stdin.buffer):
    print(onnxruntime.InferenceSession(model).run(["decision"], rows)[0].tolist())
assert "fairtrain" not in sys.modules"""
    command = [sys.executable, "-c", script]
    printed = subprocess.check_output(command, input=pickle.dumps(jobs), cwd=tmp_path).decode()
    assert printed.splitlines() == [str(fitted(kind).predict(X).tolist()) for kind in FAMILIES]


@pytest.mark.parametrize("kind", FAMILIES)
@pytest.mark.parametrize("labels", [("denied", "approved"), (False, True)])
def test_the_cutoff_and_the_labels_are_the_models_own(kind, labels):
    X, y, male = loans()
    model = fit(kind, X, np.take(labels, y), male, pos_label=labels[1], threshold=0.7)
    assert (model.predict(X) != model.classes_[model.predict_proba(X).argmax(axis=1)]).any()
    assert_served_alike(model, X)


@pytest.mark.parametrize("kind", FAMILIES)
def test_a_selection_rate_among_tied_scores(kind):
    X, y, male = loans()
    X = X[["job", "branch", "owner"]]
    model = fit(kind, X, 1 - y, male, favorable_label=0, selection_rate=0.3, max_difference=0.1)
    assert abs(model.decision_function(X)).min() > 1e-9  # or rounding would move a whole tie
    assert_served_alike(model, X)


@pytest.mark.parametrize(
    "model",
    [
        fairtrain.FairLinearRegression(max_difference=0.1),
        *(
            fairtrain.FairGradientBoostingRegressor(max_difference=0.1, loss=loss, n_estimators=60)
            for loss in ("squared_error", "gamma")
        ),
    ],
)
def test_a_regressor_gives_its_predictions(model):
    X, y, male = loans()
    model.fit(X, X["income"] / 10 + y, sensitive_features=male)
    session = session_of(to_onnx(model))
    (found,) = session.run(["prediction"], feed(session, new_loans()))
    np.testing.assert_allclose(found, model.predict(new_loans()), rtol=1e-12)
    with pytest.raises(TypeError, match="makes none"):
        fairtrain.reasons(model, X)


def test_numbers_on_either_side_of_a_split_go_their_own_way():
    model, X = fitted("boosting"), new_loans()
    splits = model.booster_.trees_to_dataframe().query("split_feature == 'income'")
    at = np.resize(splits["threshold"].to_numpy(float), len(X))
    below, above = X.assign(income=at), X.assign(income=np.nextafter(at, np.inf))
    assert (model.decision_function(below) != model.decision_function(above)).any()
    assert_served_alike(model, pd.concat([below, above]))


def test_a_scorecards_edges_and_special_values():
    X, y, male = loans()
    X.loc[X.index[y == 0][:150], "income"] = 99.9
    model = fit("scorecard", X, y, male, special_values={"income": [99.9, -1]})
    edges = model.points_.query("column == 'income'")["upper"].dropna().to_numpy()[:-1]
    values = [*edges, *np.nextafter(edges, 0), 99.9, np.float32(99.9), 99.91, -1, np.nan]
    assert_served_alike(model, X.assign(income=np.resize(values, len(X))))


@pytest.mark.parametrize("kind", FAMILIES)
def test_an_array_is_one_input_with_its_sensitive_column(kind):
    X, y, male = loans()
    X = np.column_stack([X["income"], male, X["debt"]])
    assert_served_alike(fit(kind, X, y, None, sensitive_columns=1), X)


@pytest.mark.parametrize("kind", FAMILIES)
@pytest.mark.filterwarnings("ignore::fairtrain.FairnessWarning")
def test_odd_tables(kind):
    X, y, male = loans()
    assert_served_alike(fit(kind, X[["job", "town"]], y, male), X)
    X = X.rename(columns={"job": "decision", "debt": "probabilities"})
    X = X.assign(sex=male, empty=np.nan, id=X.index.map("person {}".format))
    model = fit(kind, X, y, None, sensitive_columns="sex")
    assert_served_alike(model, X.drop(columns=["sex", "empty"]))
    assert [x.name for x in to_onnx(model).graph.output] == ["decision_", "probabilities_"]
    assert b"person" not in to_onnx(model).SerializeToString()


@pytest.mark.parametrize("kind", FAMILIES)
@pytest.mark.filterwarnings("ignore::fairtrain.FairnessWarning")
def test_a_model_that_learns_nothing(kind):
    X, y, male = loans(200)
    X = X[["income"]].assign(income=1.0)
    assert_served_alike(fit(kind, X, y, male), X)


@pytest.mark.parametrize("kind", FAMILIES)
def test_infinity_is_refused(kind):
    session = session_of(to_onnx(fitted(kind)))
    with pytest.raises(Exception, match="contains infinity"):
        session.run(None, feed(session, new_loans().assign(debt=-np.inf)))


@pytest.mark.parametrize("name", ["FairLogisticRegression", "FairGradientBoostingClassifier"])
def test_models_of_the_first_release(name):
    model, X = first_release(name)
    assert_served_alike(model, X)
    gaps = X.assign(income=np.nan)
    if name == "FairGradientBoostingClassifier":
        assert_served_alike(model, gaps)
        return
    session = session_of(to_onnx(model))
    with pytest.raises(Exception, match="contains NaN"):
        session.run(None, feed(session, gaps))


def assert_same_levels(levels, texts):
    graph = Graph()
    codes = level_codes(graph, graph.input("text", object), levels)
    session = session_of(graph.model("levels", {"codes": (codes, np.int64)}, {}))
    (found,) = session.run(None, {"text": np.array(texts, object)})
    assert found.tolist() == encode_levels("text", pd.Series(texts), levels).tolist()


texts = st.text("aAé07 .-+\t\xa0*(\\", max_size=4) | st.sampled_from(["7.0", "-0", "a .", "0.70"])


@settings(max_examples=100, deadline=None, derandomize=True, database=None)
@given(st.sets(texts, max_size=8), st.lists(texts), st.sampled_from([[], [None], [RARE, None]]))
def test_any_text_gets_the_level_that_predict_gives_it(seen, new, last):
    levels = sorted({x.strip() for x in seen if not x.strip().endswith(".0")} - {""})
    respelt = [form for x in levels for form in (f" {x}", x.upper(), f"{x}.", f"{x}.0", f"0{x}")]
    assert_same_levels([*levels, *last], ["other", *levels, *new, *respelt])


def test_many_levels_and_other_alphabets():
    levels = [*(f"Town no {k}" for k in range(600)), "Straße", "Café", "東京", "None", RARE, None]
    others = ["STRASSE", "straße", "cafe\u0301", " 東京", "none", "Town no 600"]
    assert_same_levels(levels, [*others, *(f"town  NO {k}" for k in range(600))])


def test_other_models_are_refused():
    with pytest.raises(NotFittedError):
        to_onnx(fairtrain.FairLogisticRegression())
    with pytest.raises(TypeError, match=r"to_onnx takes .* got FairCorrectionClassifier"):
        to_onnx(fairtrain.FairCorrectionClassifier(LogisticRegression()))
    with pytest.raises(TypeError, match="fit one on the raw table"):
        to_onnx(make_pipeline(fitted("fair")))


def test_the_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "onnx", None)
    with pytest.raises(ImportError, match=r"fairtrain\[onnx\]"):
        to_onnx(fitted("fair"))
