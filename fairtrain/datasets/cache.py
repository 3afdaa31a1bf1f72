"""Finding, downloading and checking the files that may not ship with the package."""

import hashlib
import os
from http.client import HTTPException
from pathlib import Path
from typing import NamedTuple
from urllib.request import Request, urlopen

_CONNECT_TIMEOUT_SECONDS = 5


class RemoteFile(NamedTuple):
    """A published file, pinned to its content."""

    url: str
    sha256: str

    @property
    def name(self) -> str:
        return self.url.rpartition("/")[2]


def cached_path(
    remote: RemoteFile, data_home: str | os.PathLike[str] | None, download_if_missing: bool
) -> Path:
    """Return the path of a verified copy. Nothing is written if the file is already there."""
    folder = Path(data_home or os.environ.get("FAIRTRAIN_DATA") or "~/fairtrain_data")
    path = folder.expanduser().absolute() / remote.name
    remedy = (
        f"Download {remote.url} and save it as {path}, or point data_home or the "
        "FAIRTRAIN_DATA environment variable at a folder that holds it."
    )
    if path.parent.is_file():
        raise NotADirectoryError(
            f"{path.parent} is a file. Give the folder that holds {remote.name}."
        )
    if path.exists():
        # Checked here because fetch_file would overwrite a file that differs.
        found = hashlib.sha256(path.read_bytes()).hexdigest()
        if found != remote.sha256:
            raise OSError(
                f"{path} is not the published file: its SHA-256 checksum is {found}, not "
                f"{remote.sha256}. It may be cut short, or saved again by an editor. "
                f"It was left as it is; move it away to replace it. {remedy}"
            )
    elif not download_if_missing:
        raise FileNotFoundError(f"{remote.name} is missing and download_if_missing=False. {remedy}")
    else:
        try:
            _download(remote, path.parent)
        except (OSError, HTTPException) as error:
            raise OSError(f"Could not fetch {remote.name} ({error}). {remedy}") from error
    return path


def _download(remote: RemoteFile, folder: Path) -> None:
    from sklearn.datasets import fetch_file

    # fetch_file has no timeout, and would wait for minutes behind a firewall that drops packets.
    urlopen(Request(remote.url, method="HEAD"), timeout=_CONNECT_TIMEOUT_SECONDS).close()
    folder.mkdir(parents=True, exist_ok=True)
    fetch_file(remote.url, folder, remote.name, sha256=remote.sha256, n_retries=0)
