"""What any release has stored opens in this one, and behaves as it did."""

import inspect
import pickle
import re
import sys

import pytest

from fairtrain.base.learner import Learner
from fairtrain.stored import FORMAT_VERSION, Stored
from tests.contract.storage import PUBLIC, foreign_names, largest_container
from tests.contract.write_stored import FOLDER, behaviour, one_of_everything


@pytest.mark.parametrize(
    "path", sorted(FOLDER.glob("*/*.pickle")), ids=lambda path: f"{path.parent.name}-{path.stem}"
)
def test_a_stored_object_behaves_as_it_did(path, tmp_path):
    assert foreign_names(path.read_bytes()) == set()
    stored_object, rows, expected = pickle.loads(path.read_bytes())
    found = behaviour(stored_object, rows)
    for name, values in expected.items():
        assert found[name] == pytest.approx(values, abs=1e-9, nan_ok=True), name
    assert str(stored_object)
    if hasattr(stored_object, "to_html"):
        stored_object.to_html(tmp_path / "page.html")
        assert "<table" in (tmp_path / "page.html").read_text(encoding="utf-8")


def test_every_storable_class_has_a_file_in_the_current_format():
    exported = [getattr(sys.modules[module], name) for module, name in PUBLIC]
    storable = {
        x.__name__ for x in exported if inspect.isclass(x) and issubclass(x, Stored | Learner)
    }
    assert {path.stem for path in FOLDER.glob(f"format_{FORMAT_VERSION}/*.pickle")} == storable


def test_new_objects_name_only_public_classes_and_hold_no_rows():
    for name, stored_object in one_of_everything()[0].items():
        assert foreign_names(pickle.dumps(stored_object)) == set(), name
        assert largest_container(stored_object) < 300, name


def test_a_later_format_asks_for_an_upgrade(subject, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr("fairtrain.stored.FORMAT_VERSION", FORMAT_VERSION + 1)
        stored = pickle.dumps(subject.make())
    with pytest.raises(ValueError, match="Upgrade"):
        pickle.loads(stored)


def test_a_pickle_names_no_module_that_may_move(subject):
    stored = pickle.dumps(subject.make())
    assert set(re.findall(rb"fairtrain\.[a-z.]+", stored)) <= {
        b"fairtrain.stored",
        b"fairtrain.baselines",
    }


def test_every_public_name_shows_its_source():
    for module, name in PUBLIC:
        assert name in inspect.getsource(getattr(sys.modules[module], name))
