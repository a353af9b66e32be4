"""The questions of an audit: those of a user's file, or the sources and contexts of a built-in corpus."""

import logging
from pathlib import Path

from more_itertools import unique_everseen

from fairsay.core.errors import UsageError, unknown
from fairsay.core.hashing import digest, file_sha256
from fairsay.core.vocabulary import Item
from fairsay.core.words import counted
from fairsay.files.layout import HUB, Layout
from fairsay.files.questions import read_questions
from fairsay.plan.catalogue import catalogue
from fairsay.plan.options import DataOptions
from fairsay.plan.sources import data_folder
from fairsay.store import corpus_files
from fairsay.store.selection import read_items
from fairsay.store.workspace import Workspace
from fairsay.tasks.ingest import splits, stage

log = logging.getLogger(__name__)


def find_questions(source: str, options: DataOptions, workspace: Workspace) -> tuple[str, list[Item]]:
    """Return the name that tables give to a set of questions, and its distinct questions up to the limit."""
    built_in = [name for name, corpus in catalogue().items() if "claim" not in corpus.kinds]
    if source in built_in:
        splits.ingest(workspace, source, data_folder(options.data), Layout(), "test")
        items = read_items(splits.select(workspace, source, "test", None)).values()
        return source, list(unique_everseen(items, question_id))[: options.limit or None]
    if not (source.startswith(HUB) or Path(source).is_file()):
        raise unknown("set of questions", source, ["the path of a file", f"{HUB}OWNER/NAME:SPLIT", *built_in])
    given = read_questions(source, options.layout)
    questions = list(unique_everseen(given, question_id))
    if not questions:
        raise UsageError(f"There is no question in {source}.")
    if repeats := len(given) - len(questions):
        log.warning(
            "In %s, %s an earlier question, which is asked once.",
            source,
            counted(repeats, "row repeats", "rows repeat"),
        )
    name = source if source.startswith(HUB) else _name(Path(source).resolve(), workspace.private())
    return name, sorted(questions, key=question_id)[: options.limit] if options.limit else questions


def question_id(item: Item) -> str:
    """Hash all that a model is asked."""
    return digest(item.question, item.context, item.document)


def _name(path: Path, private: Workspace) -> str:
    """Name a file as a corpus is named, so that two files of one name keep their rates apart."""
    with private.guard(), private.lock(corpus_files.LOCK):
        name = stage.corpus_name(private, str(path))
        corpus_files.save(private, name, corpus_files.Origin.of(private, path, file_sha256(path)))
    return name
