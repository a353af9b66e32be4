"""A user's rows as items."""

import logging
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from fairsay.core.cleaning import clean
from fairsay.core.errors import UsageError
from fairsay.core.hashing import digest
from fairsay.core.vocabulary import ANY_QUESTION, Item
from fairsay.core.words import counted
from fairsay.files import transcripts
from fairsay.files.cells import check_cells
from fairsay.files.labels import Labels, own_layout
from fairsay.files.layout import Layout
from fairsay.files.lookup import Column, column_error, find_column
from fairsay.files.notation import parsed
from fairsay.files.passages import CutListError, joined_passages
from fairsay.files.roles import Roles, find_roles, warn_of_likely_columns
from fairsay.files.shapes import ANY_LOG
from fairsay.files.sheet import Sheet, as_text, is_blank, plain_name
from fairsay.files.text import without_apostrophe

log = logging.getLogger(__name__)

EMPTY_SOURCE = "The source is empty, so there is nothing to check the text against."
CUT_SOURCE = "The list of passages was saved with `...` in place of some. Save it as JSON or Parquet."

ID_NAME = re.compile(r"(?i:(?:^|[\W_])(?:id|uuid|guid)|^index|^idx|^unnamed: 0)$|[a-z]I[dD]$")
_MISSING = ("", "nan", "none", "null", "na", "n/a")  # What programs write for a value that they do not have.
_WARNINGS = {
    "unsent context": ("row", "The model does not see the context of %s with a document."),
    "json": (
        "row",
        "In %s, the context, question or source is an object or a list, which the model sees as JSON. To take one "
        "field of each member of a list, give a path such as --document-column 'passages.*.text'.",
    ),
    "claim": (
        "row",
        "In %s, `document` is blank, so the text is judged as a claim, with no source. With --document-column "
        "document, it gets no verdict.",
    ),
    "no source": (
        "row",
        "There is no verdict for %s with no source. --document-column none judges all rows without one.",
    ),
    "cut": (
        "turn",
        f"For %s, the model sees only the last {transcripts.MOST_BACKGROUND:,} characters before the turn.",
    ),
    "no text": ("row", "There is no verdict for %s with nothing in the column of the text."),
    "no answer": ("chat", "Nothing is judged in %s with no words of the assistant."),
}


class Text(NamedTuple):
    """One of a row's texts, as it was given and as an item."""

    given: str
    item: Item
    turn: int | None = None  # Its place in a transcript, and so in `messages`.
    problem: str | None = None  # Why it cannot be judged, and so gets no verdict. It quotes nothing of the file.
    messages: Sequence[tuple[str, str]] = ()  # The role and text of each message of its transcript.


def describe(sheet: Sheet, layout: Layout) -> str:
    """Say in one line which columns are taken as the text or chat, the question, the source and the context."""
    return str(find_roles(sheet, layout))


def texts(sheet: Sheet, layout: Layout) -> Iterator[list[Text]]:
    """Yield each row's texts: none, its one text, or the assistant's turns of a transcript."""
    roles = find_roles(sheet, layout)
    check_cells(sheet, roles)
    is_checked = False
    if not sheet.is_of_texts:
        warn_of_likely_columns(sheet, layout, roles)
        is_checked = sheet.is_checked
    counts: Counter[str] = Counter()
    for row in sheet.rows:
        cells = {role: column.cell(row) for role, column in roles.columns.items()}
        if is_checked:
            cells = {role: without_apostrophe(cell) if isinstance(cell, str) else cell for role, cell in cells.items()}
        yield _row_texts(_as_words(cells, roles, sheet), roles, counts)
    if sheet.is_of_texts:  # The caller has no columns to name, and sees each text's problem.
        del counts["no source"], counts["no text"]
    if counts["claim"] and (counts["pair"] or ("reviewed" in sheet.columns and not is_checked)):
        del counts["claim"]  # The file mixes kinds of item on purpose.
    for name, count in counts.items():
        if count and name in _WARNINGS:
            noun, message = _WARNINGS[name]
            log.warning(message, counted(count, noun))


def only_calls_tools(sheet: Sheet, layout: Layout) -> Iterator[bool]:
    """Tell for each row whether it is a chat in which the assistant has turns, and says nothing in them."""
    roles = find_roles(sheet, layout)
    for row in sheet.rows:
        cells = _as_words({role: column.cell(row) for role, column in roles.columns.items()}, roles, sheet)
        turns = [turn for turn in cells.get("chat", []) if turn.role == "assistant" or turn.is_answer]
        yield bool(turns) and not any(turn.is_answer for turn in turns)


def items(sheet: Sheet, layout: Layout) -> Iterator[Item | None]:
    """Yield an item for each row, and None for one with no text that can be read. A chat's item is its last answer."""
    return (text and text.item for text in _last_texts(sheet, layout))


def labelled(sheet: Sheet, layout: Layout, slices: Sequence[str] | None = None) -> list[Item]:
    """Return the items with their gold labels. Their slices are those named, or else all other columns but ids.

    A row with no text is left out. One with no label is checked, but not scored.
    """
    try:
        found = list(_labelled(sheet, own_layout(sheet, layout), slices))
    except UsageError as error:
        raise error.prefixed(f"Cannot read {sheet.name}: ") from None
    golds = Counter(item.gold for item in found)
    if unlabelled := golds.pop(None, 0):
        log.warning("In %s, %s not scored for having no label.", sheet.name, counted(unlabelled, "row is", "rows are"))
    if len(golds) == 1 and golds.total() > 1:
        message = "All %d labels of %s are %s. If that is wrong, look at --label-column and --unacceptable."
        log.warning(message, golds.total(), sheet.name, *golds)
    return found


def _labelled(sheet: Sheet, layout: Layout, slices: Sequence[str] | None) -> Iterator[Item]:
    labels = Labels(sheet, layout)
    cluster = next((place for place, name in enumerate(sheet.columns) if plain_name(name) == "cluster"), None)
    taken = {cluster, *(column.place for column in [*labels.columns, *find_roles(sheet, layout).columns.values()])}
    others = [Column(name, place) for place, name in enumerate(sheet.columns) if place not in taken]
    if slices is None:
        sliced = [column for column in others if not ID_NAME.search(column.name.strip())]
    else:  # `split` goes along, as it says which rows are for training.
        sliced = [column for column in others if plain_name(column.name) == "split"]
        sliced += filter(None, (find_column(sheet, name, [], "slices") for name in slices))
    blank = 0
    for index, (text, row) in enumerate(zip(_last_texts(sheet, layout), sheet.rows, strict=True)):
        if not text:
            blank += 1
            continue
        try:
            fields = labels.of_row(index, text.given, text.turn)
        except UsageError as error:
            raise error.prefixed(f"on {sheet.line(index)}, ") from None
        cells = {column.name.strip().casefold(): clean(as_text(column.cell(row))) for column in sliced}
        filled = {name: cell for name, cell in cells.items() if name and cell}
        group = clean(as_text(row[cluster])) if cluster is not None else ""
        shared = text.item.context or text.item.document
        yield replace(text.item, slices=filled, cluster=group or (digest(shared) if shared else None), **fields)
    if blank:
        rows = counted(blank, "row is", "rows are")
        log.warning("In %s, %s left out for having no text that can be read.", sheet.name, rows)


def _last_texts(sheet: Sheet, layout: Layout) -> Iterator[Text | None]:
    earlier_turns, unknown = 0, []
    for index, found in enumerate(texts(sheet, layout)):
        if any(text.problem not in (None, EMPTY_SOURCE, CUT_SOURCE) for text in found):
            unknown.append(index)
            found = []
        earlier_turns += len(found[:-1])
        yield found[-1] if found else None
    if unknown:
        message = "In %s, %s left out for a turn of unknown shape. The first is on %s."
        log.warning(message, sheet.name, counted(len(unknown), "chat is", "chats are"), sheet.line(unknown[0]))
    if earlier_turns:
        answers = counted(earlier_turns, "earlier answer is", "earlier answers are")
        log.warning("A chat's label is for its last answer, so %s not judged.", answers)


def _as_words(cells: dict[str, Any], roles: Roles, sheet: Sheet) -> dict[str, Any]:
    """Return a row's cells with a chat, or a reply that was saved as messages, read into its messages."""
    if "chat" in cells:
        return cells | {"chat": transcripts.read_chat(cells["chat"])}
    text, column = cells["text"], roles.columns["text"]
    # JSON that a person has typed stays text, as it could hide words in a field that is not read.
    if isinstance(text, str) and (sheet.is_of_texts or column.field not in ANY_LOG["text"]):
        return cells
    if "*" in column.path and isinstance(text, list) and all(isinstance(part, str) for part in text):
        return cells | {"text": transcripts.joined(text)}
    match transcripts.read_reply(text):
        case []:
            if isinstance(text, dict | list) and text:
                problem = "A text is an object or a list of no known shape, whose fields count as columns."
                raise column_error(Sheet([column.name], [[text]]), problem, "--text-column")
            return cells
        case [turn] if turn.is_answer and not (turn.problem or turn.results or turn.source):
            return cells | {"text": turn.text}
        case turns:
            return {role: cell for role, cell in cells.items() if role != "text"} | {"chat": turns}


def _row_texts(cells: dict[str, Any], roles: Roles, counts: Counter[str]) -> list[Text]:
    """Build a row's texts from its cell for each role, and count what the user must be warned of."""
    if not (cells.get("chat") or clean(as_text(cells.get("text")))):
        counts["no text"] += 1
        return []
    shared, problem = surroundings(cells, roles, counts, _citing(cells))
    history = transcripts.read_chat(cells["history"]) if "history" in cells else []
    if "text" in cells:
        given = as_text(cells["text"])
        *_, before = transcripts.backgrounds(history)
        counts["cut"] += before.startswith(transcripts.CUT)
        item = Item(clean(given), background=before or _text(cells.get("background")), **shared)
        return [Text(given, item, problem=problem)]
    messages = cells["chat"]
    shown = tuple(message.shown for message in messages)
    backgrounds = list(transcripts.backgrounds([*history, *messages]))[len(history) : -1]
    found, retrieved = [], []
    for turn, (message, before) in enumerate(zip(messages, backgrounds, strict=True)):
        retrieved += [message.source] if message.source and roles.reads_sources else []
        if message.is_answer:
            counts["cut"] += before.startswith(transcripts.CUT)
            lists = [*filter(None, [shared.get("document")]), *map(parsed, retrieved)]
            if not retrieved:
                around, cause = shared, problem
            elif len(lists) == 1 and isinstance(lists[0], list):
                around, cause = surroundings(cells | {"document": lists[0]}, roles, counts, message.text)
            else:  # Across several lists, a citation's number is ambiguous.
                around, cause = surroundings(cells | {"document": lists}, roles, counts)
            item = Item(clean(message.text), background=before or None, **around)
            found.append(Text(message.text, item, turn, message.problem or cause, shown))
            retrieved = []
    counts["no answer"] += not found
    return found


def _citing(cells: dict[str, Any]) -> str:
    """Return the words that may cite the row's passages. In a chat whose turns have sources too, that is unclear."""
    if "text" in cells:
        return as_text(cells["text"])
    has_sources = any(message.source for message in cells["chat"])
    return "" if has_sources else "\n".join(message.text for message in cells["chat"] if message.is_answer)


def surroundings(
    cells: dict[str, Any], roles: Roles, counts: Counter[str], answer: str = ""
) -> tuple[dict[str, Any], str | None]:
    """Return the context, document and question of a row's items, and the problem with its source if it has one."""
    context, question = _text(cells.get("context")), _text(cells.get("question"))
    document, problem, as_json = None, None, [cells.get("question")]
    if "document" in cells:
        try:
            document = joined_passages(cells["document"], answer)
        except CutListError:
            document, problem = "", CUT_SOURCE
        if document is None:
            document = _text(cells["document"])
            as_json.append(cells["document"])
            if roles.needs_source and (document or "")[:5].lower() in _MISSING:
                document = ""
    if document is None:
        as_json.append(cells.get("context"))
        counts["pair" if context else "claim"] += "document" in cells
        fields = {"context": context, "question": None if question == context else question}
    else:
        if document and context not in (None, document, question):
            counts["unsent context"] += cells["context"] != cells["document"]
        if not document and not problem:
            problem = EMPTY_SOURCE
            counts["no source"] += 1
        fields = {"document": document, "question": question or ANY_QUESTION}
    counts["json"] += any(isinstance(cell, dict | list) and bool(cell) for cell in as_json)
    return fields, problem


def _text(cell: Any) -> str | None:
    return None if is_blank(cell) else clean(as_text(cell)) or None
