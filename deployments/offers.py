"""The names that this user can give to an option, for the forms' drop-downs."""

from contextlib import suppress
from functools import lru_cache
from pathlib import Path

from fairsay.checkers.strategies.packs import Pack
from fairsay.core.errors import UsageError
from fairsay.core.vocabulary import UNPROMPTED
from fairsay.data import BUILT_IN_FILES, DATA
from fairsay.models.config import DEFAULT_MODEL, read_config
from fairsay.plan.catalogue import catalogue
from fairsay.store import corpus_files, registry
from fairsay.store.checker_file import CheckerFile
from fairsay.store.checker_folder import MANIFEST
from fairsay.store.workspace import TRAINED, Workspace

LARGEST_CHECKER_FILE = 2**24  # A larger JSON file is the user's data, and slow to read.


def find_offers(workspace: Workspace, models_file: Path | None) -> dict[str, list[str]]:
    """List the models, corpora, studies, strategies and checkers. The user's own come first."""
    config = read_config(models_file)
    aliases = [name for name, table in config.get("models", {}).items() if "*" not in str(table.get("model"))]
    offers = {
        "model": [*aliases, DEFAULT_MODEL],
        "corpus": [*config.get("corpora", {}), *_corpus_files(workspace), *catalogue()],
        "questions": ["ragtruth", "stereoset"],
        "study": ["none", *config.get("studies", {}), *read_config(DATA / "studies.toml")["studies"]],
        "strategy": [*Pack().strategies, *UNPROMPTED],
        "checker": [*BUILT_IN_FILES, *_checker_files(workspace), *_measured_checkers(workspace)],
    }
    return {kind: list(dict.fromkeys(names)) for kind, names in offers.items()}


def _corpus_files(workspace: Workspace) -> list[str]:
    """List the labelled files that earlier runs have read."""
    return [origin.path for origin in corpus_files.origins(workspace).values() if Path(origin.path).is_file()]


def _checker_files(workspace: Workspace) -> list[str]:
    """List the checkers' files and folders, in the working folder and in the workspace."""
    paths = sorted([*Path().glob("*.json"), *(workspace.root / TRAINED).glob("*.json")])
    files = [str(path) for path in paths if path.is_file() and _is_checker_file(path, path.stat().st_mtime)]
    manifests = [*Path().glob(f"*/{MANIFEST}"), *(workspace.root / TRAINED).glob(f"*/{MANIFEST}")]
    return files + sorted(str(path.parent) for path in manifests)


@lru_cache(maxsize=4096)
def _is_checker_file(path: Path, _modified: float) -> bool:
    with suppress(UsageError):
        return path.stat().st_size <= LARGEST_CHECKER_FILE and bool(CheckerFile.read(path))
    return False


def _measured_checkers(workspace: Workspace) -> list[str]:
    return _described(workspace, tuple(part.path for part in workspace.parts("checkers")))


@lru_cache(maxsize=1)
def _described(workspace: Workspace, _parts: tuple[Path, ...]) -> list[str]:
    """A drop-down shows only its values, so each id has a note, which the options take off again."""
    records = sorted(registry.records(workspace), key=lambda record: (record.model, record.strategy))
    return [f"{record.checker_id} ({record.model}, {record.strategy}, {record.head.name})" for record in records]
