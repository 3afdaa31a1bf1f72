"""Finding, downloading and checking the files that may not ship with the package."""

import hashlib
import os
import uuid
from http.client import HTTPException
from pathlib import Path
from typing import NamedTuple
from urllib.request import urlopen

Folder = str | os.PathLike[str] | None

_TIMEOUT_SECONDS = 15  # of silence; a firewall that drops packets would else cost minutes


class RemoteFile(NamedTuple):
    """A published file, pinned to its content."""

    url: str
    sha256: str

    @property
    def name(self) -> str:
        return self.url.rpartition("/")[2]


def cached_path(remote: RemoteFile, data_home: Folder, download_if_missing: bool) -> Path:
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
            _download(remote, path)
        except (OSError, HTTPException) as error:
            raise OSError(f"Could not fetch {remote.name} ({error}). {remedy}") from error
    return path


def _download(remote: RemoteFile, path: Path) -> None:
    with urlopen(remote.url, timeout=_TIMEOUT_SECONDS) as response:
        content = response.read()
    if (found := hashlib.sha256(content).hexdigest()) != remote.sha256:
        raise OSError(f"its SHA-256 checksum is {found}, not {remote.sha256}")
    path.parent.mkdir(parents=True, exist_ok=True)
    # Renamed once whole. A file from tempfile would be readable by its owner alone.
    partial = path.with_name(f"{path.name}.{uuid.uuid4().hex}.part")
    try:
        partial.write_bytes(content)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
