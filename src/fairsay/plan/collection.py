"""A collection of documents, cut into passages for retrieval."""

import re
from collections.abc import Iterator
from pathlib import Path

from more_itertools import chunked, constrained_batches

from fairsay.core.atomic import atomically
from fairsay.core.cleaning import UNSPACED, with_spaces
from fairsay.core.errors import UsageError, unknown
from fairsay.core.hashing import digest
from fairsay.core.model import Model
from fairsay.files import columns
from fairsay.files.decoding import decode
from fairsay.files.layout import HUB, Layout
from fairsay.files.read import read_bytes, read_sheet
from fairsay.files.sheet import as_text, plain_name
from fairsay.models import identity
from fairsay.plan.catalogue import catalogue
from fairsay.plan.options import CheckerOptions
from fairsay.plan.sources import data_folder, locate
from fairsay.store import rows
from fairsay.store.workspace import Workspace

Document = tuple[str, str]  # Its source, and its text.

WORDS = 60  # Three such passages and a claim fit an NLI model's 512 tokens.
_SOURCE_NAMES = ("source", "url", "title", "article", "id")


def find_collection(options: CheckerOptions, workspace: Workspace) -> Model:
    """Read the collection that the options name, as the model of a retrieval step."""
    name = options.collection
    documents = _documents(name, data_folder(options.data), workspace)
    passages = sorted({(source, passage) for source, text in documents for passage in _passages(text)})
    if not passages:
        raise UsageError(f"The collection {name} holds no text.")
    version = digest([(source, with_spaces(text)) for source, text in passages])
    if workspace.for_reading:
        return identity.collection(Path(name).name, version, workspace, passages)
    if not (path := identity.collection_path(workspace, version)).exists():
        with workspace.guard(), atomically(path) as draft:
            rows.write(draft, {"source": "varchar", "text": "varchar"}, ({"source": s, "text": t} for s, t in passages))
    return identity.collection(Path(name).name, version, workspace)


def _documents(name: str, data: Path | None, workspace: Workspace) -> Iterator[Document]:
    """Read Climate-FEVER's evidence, a folder of text files, or a table's rows."""
    if name == "climate":
        from fairsay.files.archives import member, records  # It imports pandas.

        claims = records(*member(locate(name, catalogue()[name], data, workspace), "climate_claims.jsonl"))
        return ((found["article"], found["evidence"]) for claim in claims for found in claim["evidences"])
    if Path(name).is_dir():
        return read_folder(Path(name))
    if Path(name).is_file() or name.startswith(HUB):
        return _table_documents(name)
    raise unknown("collection", name, ["climate", "a file with a text column", "a folder of .txt or .md files"])


def read_folder(folder: Path) -> Iterator[Document]:
    """Read the text files of a folder, at any depth."""
    for path in folder.rglob("*"):
        # macOS leaves a binary `._NAME` beside each file that it copies.
        if path.suffix.lower() in (".txt", ".md") and not path.is_dir() and not path.name.startswith("._"):
            try:
                text = decode(read_bytes(str(path)), name=str(path))
            except UsageError as error:
                raise error.prefixed(f"Cannot read {path}: ") from None
            yield path.relative_to(folder).as_posix(), text


def _table_documents(source: str) -> Iterator[Document]:
    layout = Layout(context_column="none", document_column="none", question_column="none")
    sheet = read_sheet(source, layout)
    names = [plain_name(column) for column in sheet.columns]
    place = next((names.index(name) for name in _SOURCE_NAMES if name in names), None)
    for index, item in enumerate(columns.items(sheet, layout)):
        if item:
            yield sheet.line(index) if place is None else as_text(sheet.rows[index][place]), item.text


def _passages(text: str) -> Iterator[str]:
    """Cut a text into passages of whole sentences. Only a sentence of over twice the length is split."""
    sentences = (sentence.split() for sentence in re.split(r"(?<=[.!?])\s+|(?<=[。\uff01\uff1f])|\n\s*\n", text))
    pieces = (" ".join(words) for sentence in sentences for words in chunked(sentence, 2 * WORDS))
    return map(" ".join, constrained_batches(pieces, WORDS, get_len=_word_count, strict=False))


def _word_count(text: str) -> int:
    """Count a text's words. Where it has no spaces, two letters make one."""
    return len(text.split()) + sum(map(len, UNSPACED.findall(text))) // 2
