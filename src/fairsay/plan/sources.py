"""Finding a corpus's file in a folder, or downloading it."""

import logging
import os
from collections.abc import Iterable
from pathlib import Path

from tqdm import tqdm

from fairsay.core.atomic import atomically
from fairsay.core.errors import UsageError, first_line
from fairsay.core.hashing import file_sha256
from fairsay.data import DATA
from fairsay.plan.catalogue import Corpus, Download
from fairsay.store.workspace import Workspace

log = logging.getLogger(__name__)


def data_folder(given: str | Path | None) -> Path | None:
    if not (named := given or os.environ.get("FAIRSAY_DATA")):
        return None
    if not (folder := Path(named).expanduser().resolve()).is_dir():
        raise UsageError(f"The data folder {folder} does not exist.")
    return folder


def find(folder: Path | None, patterns: Iterable[str]) -> Path | None:
    found = (path for pattern in patterns for path in sorted(folder.rglob(pattern) if folder else ()))
    return next((path for path in found if path.is_file() and not path.name.startswith(".")), None)


def locate(name: str, corpus: Corpus, data: Path | None, workspace: Workspace, *, download: bool = True) -> Path:
    """Find a corpus's file, and download it if need be. With a data folder, nothing is downloaded."""
    if corpus.source.startswith("data/"):  # It is one of ours.
        return DATA / Path(corpus.source).name
    if path := find(data, corpus.files):
        return path
    folder = workspace.root / "downloads"
    if kept := next((folder / d.file for d in corpus.downloads if (folder / d.file).exists()), None):
        return kept
    causes = [f"it is not in {data}"] if data else []
    for origin in corpus.downloads if download and not data else []:
        try:
            return fetch(origin, folder)
        except UsageError as error:
            causes.append(str(error))
    raise UsageError(
        f"Cannot get the corpus {name!r}: {'; '.join(causes)}. Get it from {corpus.source}, and put "
        f"{corpus.files[0].rstrip('*')} in {data or 'a folder that you name with --data'}."
    )


def fetch(download: Download, folder: Path) -> Path:
    origin = download.hub or download.url
    log.info("Downloading %s.", origin)
    with atomically(folder / download.file) as draft:
        try:
            (_from_hub if download.hub else _from_url)(download, draft)
        except Exception as error:  # The hub, its transport and its file formats each raise their own.
            raise UsageError(f"{origin} failed ({first_line(error)[:120]})") from None
        if download.sha256 and file_sha256(draft) != download.sha256:
            raise UsageError(f"{origin} gave a file with the wrong checksum")
    return folder / download.file


def _from_hub(download: Download, path: Path) -> None:
    import datasets

    datasets.config.HF_UPDATE_DOWNLOAD_COUNTS = False
    datasets.load_dataset(download.hub, download.config, split=download.split).to_parquet(path)


def _from_url(download: Download, path: Path) -> None:
    import httpx

    with httpx.stream("GET", download.url, follow_redirects=True, timeout=30) as response, path.open("wb") as file:
        response.raise_for_status()
        if response.headers.get("content-type", "").startswith("text/html"):
            raise ValueError("a web page came in place of the file")
        size = int(response.headers.get("content-length", 0)) or None
        with tqdm(desc=download.file, total=size, unit="B", unit_scale=True, disable=None) as bar:
            for chunk in response.iter_bytes():
                bar.update(file.write(chunk))
