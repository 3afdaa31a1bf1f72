"""The download path, on invented rows served from this process."""

import hashlib
import socket
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from fairtrain.datasets import cache, downloaded, fetch_dutch_census, fetch_law_school

LAW_NAME = "law_school_clean.csv"
LAW = b"""\
decile1b,decile3,lsat,ugpa,zfygpa,zgpa,fulltime,fam_inc,male,tier,race,pass_bar
9.0,8.0,41.0,3.7,1.25,0.75,1.0,4.0,0.0,5.0,Non-White,1.0
2.0,3.0,30.5,2.9,-1.0,-0.5,2.0,2.0,1.0,3.0,White,0.0
"""
DUTCH = b"""\
@relation invented

@attribute sex {2,1}
@attribute occupation {5_4_9,2_1}

@data

1,4,1110,125,2,2,3,2,112,132,1,5_4_9
2,15,1210,111,1,1,1,5,120,137,3,2_1
"""


@pytest.fixture(autouse=True)
def server(monkeypatch, tmp_path):
    """Stand in for the publisher, and keep every test away from the user's own folders."""
    files = {LAW_NAME: LAW, "dutch_census_2001.arff": DUTCH}

    class Handler(BaseHTTPRequestHandler):
        def do_HEAD(self):
            httpd.requests.append(self.command)
            self.send_response(200 if self.path[1:] in files else 404)
            self.end_headers()

        def do_GET(self):
            self.do_HEAD()
            self.wfile.write(files[self.path[1:]])

    with HTTPServer(("127.0.0.1", 0), Handler) as httpd:
        httpd.files, httpd.requests = files, []
        for constant in ("_LAW_SCHOOL_FILE", "_DUTCH_CENSUS_FILE"):
            name = getattr(downloaded, constant).name
            url = f"http://127.0.0.1:{httpd.server_port}/{name}"
            remote = cache.RemoteFile(url, hashlib.sha256(files[name]).hexdigest())
            monkeypatch.setattr(downloaded, constant, remote)
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.delenv("FAIRTRAIN_DATA", raising=False)
        for variable in ("HOME", "USERPROFILE"):
            monkeypatch.setenv(variable, str(tmp_path))
        threading.Thread(target=httpd.serve_forever, args=(0.01,), daemon=True).start()
        yield httpd
        httpd.shutdown()


def test_law_school_keeps_later_grades_out_of_the_features(check_bunch):
    law = fetch_law_school()
    check_bunch(law)
    assert law.data.to_dict("list") == {
        "lsat": [41.0, 30.5],
        "ugpa": [3.7, 2.9],
        "enrollment": ["full-time", "part-time"],
        "family_income": [4, 2],
        "school_tier": [5, 3],
    }
    assert law.sensitive_features.to_dict("list") == {
        "race": ["Non-White", "White"],
        "sex": ["Female", "Male"],
    }
    assert law.target.tolist() == [1, 0]
    assert law.frame["zfygpa"].tolist() == [1.25, -1.0]


def test_dutch_census_is_decoded(check_bunch):
    dutch = fetch_dutch_census()
    check_bunch(dutch)
    assert dutch.data.shape == (2, 10)
    assert dutch.data.notna().all(axis=None)
    assert dutch.data["age_group"].tolist() == ["15 to 19", "70 to 74"]
    assert dutch.data["industry"].tolist() == ["hotels and restaurants", "education"]
    assert dutch.sensitive_features["sex"].tolist() == ["Male", "Female"]
    assert dutch.target.tolist() == [0, 1]


def test_downloads_once(server, tmp_path):
    folder = tmp_path / "not" / "yet made"
    assert fetch_law_school(folder).frame.equals(fetch_law_school(str(folder)).frame)
    assert server.requests.count("GET") == 1
    assert [path.name for path in folder.iterdir()] == [LAW_NAME]


def test_a_download_has_the_permissions_of_any_new_file(tmp_path):
    fetch_law_school(tmp_path)
    (tmp_path / "ordinary").touch()
    assert (tmp_path / LAW_NAME).stat().st_mode == (tmp_path / "ordinary").stat().st_mode


@pytest.mark.parametrize(
    ("argument", "variable", "folder"),
    [("~/given", "~/set", "given"), (None, "~/set", "set"), (None, "", "fairtrain_data")],
)
def test_choice_of_folder(monkeypatch, tmp_path, argument, variable, folder):
    monkeypatch.setenv("FAIRTRAIN_DATA", variable)
    fetch_law_school(argument)
    assert list(tmp_path.rglob("*.csv")) == [tmp_path / folder / LAW_NAME]


def test_a_read_only_folder_needs_no_write_and_no_network(server, tmp_path):
    (tmp_path / LAW_NAME).write_bytes(LAW)
    tmp_path.chmod(0o555)
    modified = tmp_path.stat().st_mtime_ns
    assert len(fetch_law_school(tmp_path).data) == 2
    assert tmp_path.stat().st_mtime_ns == modified
    assert server.requests == []


def test_download_can_be_forbidden(server, tmp_path):
    with pytest.raises(FileNotFoundError, match="download_if_missing=False") as raised:
        fetch_law_school(tmp_path / "absent", download_if_missing=False)
    assert str(tmp_path / "absent" / LAW_NAME) in str(raised.value)
    assert server.requests == []
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("listens", [False, True], ids=["refused", "silent"])
def test_offline_error_says_which_file_to_put_where(monkeypatch, tmp_path, listens):
    monkeypatch.setattr(cache, "_TIMEOUT_SECONDS", 0.1)
    with socket.socket() as unanswered:
        unanswered.bind(("127.0.0.1", 0))
        if listens:
            unanswered.listen()
        url = f"http://127.0.0.1:{unanswered.getsockname()[1]}/{LAW_NAME}"
        monkeypatch.setattr(downloaded, "_LAW_SCHOOL_FILE", cache.RemoteFile(url, "unused"))
        with pytest.raises(OSError, match="Could not fetch") as raised:
            fetch_law_school(tmp_path)
    assert f"Download {url} and save it as {tmp_path / LAW_NAME}" in str(raised.value)
    assert list(tmp_path.iterdir()) == []


def test_a_withdrawn_file_is_reported(server, tmp_path):
    del server.files[LAW_NAME]
    with pytest.raises(OSError, match=r"Could not fetch .*404"):
        fetch_law_school(tmp_path)


def test_a_damaged_download_is_not_cached(server, tmp_path):
    server.files[LAW_NAME] = LAW[:-10]
    with pytest.raises(OSError, match="checksum"):
        fetch_law_school(tmp_path)
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("download_if_missing", [True, False])
def test_a_different_local_file_is_left_alone(server, tmp_path, download_if_missing):
    (tmp_path / LAW_NAME).write_bytes(b"my own edits")
    with pytest.raises(OSError, match="is not the published file"):
        fetch_law_school(tmp_path, download_if_missing)
    assert (tmp_path / LAW_NAME).read_bytes() == b"my own edits"
    assert server.requests == []


def test_the_file_in_place_of_its_folder(tmp_path):
    (tmp_path / LAW_NAME).write_bytes(LAW)
    with pytest.raises(NotADirectoryError, match="Give the folder"):
        fetch_law_school(tmp_path / LAW_NAME)
