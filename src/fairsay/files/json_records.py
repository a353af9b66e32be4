"""JSON and JSON Lines."""

import json
import logging
import re
from collections.abc import Iterator, Sequence
from typing import Any

from more_itertools import collapse

from fairsay.core.errors import UsageError
from fairsay.core.words import counted
from fairsay.files import transcripts
from fairsay.files.layout import Layout
from fairsay.files.limits import check_size, is_too_deep
from fairsay.files.lookup import at
from fairsay.files.shapes import CHAT, TEXT_NAMES, find_log
from fairsay.files.sheet import Sheet, plain_name

log = logging.getLogger(__name__)

_BETWEEN = re.compile(r"(?>(?:[\s,\ufeff\x1e]++|(?:```|//|#).*)*)")  # Fences and comments too.


def looks_like_json(text: str) -> bool:
    """Tell whether a text starts with an object, or with a list of objects."""
    return re.match(r'\s*+(\[\s*+)?\{\s*+"[^"\n]*+"\s*+:', text) is not None


def from_json(text: str, layout: Layout) -> Sheet:
    """Read one JSON value that holds records, or one record after another. `layout.sheet` names a list of them."""
    values = []
    for numbered in _values(text):
        values.append(numbered)
        check_size(rows=len(values))
    if layout.sheet:
        return _from_named_list([value for _, value in values], layout.sheet)
    if len(values) == 1:
        return _from_value(values[0][1], layout)
    sheet = _from_records([value for _, value in values])
    sheet.lines = [line for line, _ in values]
    return sheet


def _values(text: str) -> Iterator[tuple[int, Any]]:
    """Yield each value with its line, whether it takes one line or many."""
    decoder = json.JSONDecoder(strict=False, object_pairs_hook=_object)
    start = end = 0
    line = 1
    while (gap := _BETWEEN.match(text, end)) and gap.end() < len(text):
        line += text.count("\n", start, gap.end())
        start = gap.end()
        try:
            value, end = decoder.raw_decode(text, start)
        except json.JSONDecodeError as error:
            raise UsageError(f"line {error.lineno} is not JSON: {error.msg}.") from None
        except (ValueError, RecursionError) as error:
            raise UsageError(f"line {line}: {error}.") from None
        except UsageError as error:
            raise error.prefixed(f"line {line}: ") from None
        yield line, value


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    record = dict(pairs)
    if len(record) < len(pairs):
        for key, value in pairs:
            if record[key] != value:
                raise UsageError("an object has two values for one key.", excerpt=f"The key is {key[:40]!r}.")
    return record


def _from_named_list(values: list[Any], path: str) -> Sheet:
    """Read the records at a path such as `messages` or `chats.*.messages`, in each of the file's values."""
    found = [at(value, path.split(".")) for value in values]
    if not any(isinstance(member, list) for member in found):
        raise _asking_for_a_list("it has no list of the name that --sheet gives.", values[0])
    return _from_records(list(collapse((member for member in found if member is not None), base_type=dict)))


def _asking_for_a_list(problem: str, value: Any) -> UsageError:
    def lists(path: str, member: Any) -> Iterator[str]:
        if isinstance(member, list) and _is_list_of(member[:1], dict):
            yield path
            yield from lists(f"{path}.*", member[0])
        for key, inner in member.items() if isinstance(member, dict) else ():
            yield from lists(f"{path}.{key}", inner)

    names = [] if is_too_deep(value) else [path[1:] for path in lists("", value) if path]
    return UsageError(f"{problem} Name one with --sheet.", excerpt=f"The lists are {', '.join(names) or 'none'}.")


def _from_value(value: Any, layout: Layout) -> Sheet:
    """Read a list of records, an object around one, any of pandas' exports, or a single record."""
    if not isinstance(value, dict):
        return _from_records(value if isinstance(value, list) else [value])
    if isinstance(value.get("columns"), list) and _is_list_of(value.get("data"), list):
        return _from_rows([str(name) for name in value["columns"]], value["data"])
    named = {plain_name(name): member for name, member in value.items()}
    is_logged_answer = isinstance(named.get(find_log(named)[1].get("text", "text")), str)
    if is_logged_answer or any(transcripts.is_chat(named.get(name)) for name in CHAT["columns"]):
        return _from_records([value])
    members = list(value.values())
    if _is_list_of(members, dict):
        keys = dict.fromkeys(key for member in members for key in member)
        if all(key.isdigit() for key in keys):  # Columns, each keyed by row.
            check_size(rows=len(keys), columns=len(members))
            return Sheet(list(value), [[column.get(key) for column in members] for key in keys])
        if len({tuple(member) for member in members}) == 1:  # Records, each under its key.
            return _from_records([{"key": key} | record for key, record in value.items()])
    tables = [name for name, member in value.items() if isinstance(member, list) and _is_list_of(member[:1], dict)]
    has_text = any(isinstance(member, str) and name.lower() in TEXT_NAMES for name, member in value.items())
    if tables and not has_text:
        if len(tables) > 1:
            wanted = {plain_name(layout.text_column.partition(".")[0])} if layout.text_column else set(TEXT_NAMES)
            tables = [name for name in tables if wanted & set(map(plain_name, _keys(value[name])))]
            if len(tables) != 1:
                raise _asking_for_a_list("it holds several lists of records.", value)
            log.warning("Reading the list %r, the only one with a text column. --sheet names another.", tables[0])
        return _from_records(value[tables[0]])
    if _is_list_of(members, list) and len(set(map(len, members))) == 1:  # Columns, each a list.
        check_size(rows=len(members[0]), columns=len(members))
        return Sheet(list(value), [list(row) for row in zip(*members, strict=True)])
    return _from_records([value])


def _keys(records: list[Any]) -> set[str]:
    return {key for record in records if isinstance(record, dict) for key in record}


def _is_list_of(value: Any, kind: type) -> bool:
    return isinstance(value, list) and bool(value) and all(isinstance(member, kind) for member in value)


def _from_rows(columns: list[str], rows: list[list[Any]]) -> Sheet:
    check_size(rows=len(rows), columns=len(columns))
    for number, row in enumerate(rows, start=1):
        if len(row) > len(columns):
            raise UsageError(f"row {number} has {counted(len(row), 'cell')}, and `columns` names {len(columns)}.")
    return Sheet(columns, [row + [None] * (len(columns) - len(row)) for row in rows])


def _from_records(records: Sequence[Any]) -> Sheet:
    """Keys that differ only in case or padding are one column, unless a record has both."""
    check_size(rows=len(records))
    places: dict[str, int] = {}
    columns: list[str] = []
    rows = []
    for number, record in enumerate(records, start=1):
        if isinstance(record, list | int | float):
            raise UsageError(f"record {number} is neither an object nor a text.")
        cells: dict[int, Any] = {}
        for key, value in record.items() if isinstance(record, dict) else [("text", record)]:
            name = key.strip().casefold()
            if places.get(name) in cells:
                name = f"exactly {key}"
            if name not in places:
                places[name] = len(columns)
                columns.append(key)
                check_size(rows=len(records), columns=len(columns))
            cells[places[name]] = value
        rows.append(cells)
    return Sheet(columns, [[cells.get(place) for place in range(len(columns))] for cells in rows])
