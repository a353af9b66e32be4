"""Sources whose cells have types and whose columns have names: JSON, JSON Lines, Parquet and the hub."""

import io
import json
import re
from collections.abc import Iterable, Iterator
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from fairsay.tasks.files.layout import HUB
from fairsay.tasks.files.sheet import MOST_BYTES, MOST_ROWS, TEXT_NAMES, Sheet
from fairsay.tasks.method.errors import UsageError, first_line

_BETWEEN = re.compile(r"(?:[\s,\ufeff\x1e]|(?:```|//|#).*)*+")  # Fences and comments too.


def looks_like_json(text: str) -> bool:
    return re.match(r'\s*(\[\s*)?\{\s*"[^"\n]*"\s*:', text) is not None


def from_json(text: str) -> Sheet:
    values = list(_values(text))
    if len(values) == 1:
        return from_records(_records(values[0][1]))
    sheet = from_records(value for _, value in values)
    sheet.lines = [line for line, _ in values]
    return sheet


def from_records(records: Iterable[Any]) -> Sheet:
    """Keys that differ only in case or padding are one column, unless a record has both."""
    places: dict[str, int] = {}
    columns: list[str] = []
    found = []
    for number, record in enumerate(records, start=1):
        if isinstance(record, list | int | float):
            raise UsageError(f"record {number} is neither an object nor a text.")
        cells: dict[int, Any] = {}
        for key, value in (record if isinstance(record, dict) else {"text": record}).items():
            name = key.strip().casefold()
            place = places.setdefault(f"={key}" if places.get(name) in cells else name, len(columns))
            columns += [key] * (place == len(columns))
            cells[place] = value
        found.append(cells)
    return Sheet(columns, [[cells.get(place) for place in range(len(columns))] for cells in found])


def from_parquet(raw: bytes) -> Sheet:
    try:
        file = pq.ParquetFile(io.BytesIO(raw))
        size = sum(file.metadata.row_group(index).total_byte_size for index in range(file.num_row_groups))
        _check_size(file.metadata.num_rows, size)
        return _from_arrow(file.read())
    except (pa.ArrowException, OSError) as error:
        raise UsageError(f"the Parquet file is damaged ({first_line(error)}).") from None


def from_hub(source: str) -> Sheet:
    """`hub:OWNER/NAME[:CONFIG]:SPLIT`. Class labels come as their names."""
    import datasets

    name, *rest = source.removeprefix(HUB).split(":")
    if len(rest) not in (1, 2):
        raise UsageError("a hub data set is hub:OWNER/NAME:SPLIT or hub:OWNER/NAME:CONFIG:SPLIT.")
    datasets.config.HF_UPDATE_DOWNLOAD_COUNTS = False
    try:
        dataset = datasets.load_dataset(name, *rest[:-1], split=rest[-1])
    except Exception as error:  # The hub, its transport and its file formats each raise their own.
        raise UsageError(first_line(error)) from None
    table = dataset.data.table
    _check_size(table.num_rows, table.nbytes)
    for column, feature in dataset.features.items():
        if isinstance(feature, datasets.ClassLabel):
            labels = [None if code is None or code < 0 else feature.names[code] for code in table[column].to_pylist()]
            table = table.set_column(table.column_names.index(column), column, pa.array(labels, pa.string()))
    return _from_arrow(table)


def _check_size(rows: int, size: int) -> None:
    if rows > MOST_ROWS or size > MOST_BYTES:
        raise UsageError(f"it holds more than {MOST_ROWS:,} rows or {MOST_BYTES // 2**20} MB. Split it.")


def _from_arrow(table: pa.Table) -> Sheet:
    rows = [list(row) for row in zip(*(column.to_pylist() for column in table.columns), strict=True)]
    return Sheet(table.column_names, rows, types=table.schema)


def _values(text: str) -> Iterator[tuple[int, Any]]:
    """Each value with its line, whether it takes one line or many."""
    decoder = json.JSONDecoder(strict=False, object_pairs_hook=_unique)
    position = counted = 0
    line = 1
    while (gap := _BETWEEN.match(text, position)) and gap.end() < len(text):
        line, counted = line + text.count("\n", counted, gap.end()), gap.end()
        try:
            value, position = decoder.raw_decode(text, gap.end())
        except json.JSONDecodeError as error:
            raise UsageError(f"line {error.lineno} is not JSON: {error.msg}.") from None
        except (ValueError, RecursionError) as error:
            raise UsageError(f"line {line}: {error}.") from None
        yield line, value


def _unique(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    record = dict(pairs)
    if len(record) < len(pairs) and (clash := next((key for key, value in pairs if record[key] != value), None)):
        raise ValueError(f"an object has two values for {clash!r}")
    return record


def _records(value: Any) -> list[Any]:
    """A list of records, an object around one, a pandas export, or a single record."""
    if not isinstance(value, dict):
        return value if isinstance(value, list) else [value]
    if {"columns", "data"} <= value.keys() and all(isinstance(row, list) for row in value["data"]):
        return [dict(zip(map(str, value["columns"]), row, strict=False)) for row in value["data"]]
    cells = list(value.values())
    if cells and all(isinstance(cell, dict) for cell in cells):
        if all(key.isdigit() for cell in cells for key in cell):
            keys = dict.fromkeys(key for cell in cells for key in cell)
            return [{name: column.get(key) for name, column in value.items()} for key in keys]
        if len({tuple(cell) for cell in cells}) == 1:
            return [{"key": key} | record for key, record in value.items()]
    tables = [name for name, cell in value.items() if isinstance(cell, list) and cell and isinstance(cell[0], dict)]
    if tables and not any(isinstance(cell, str) and name.lower() in TEXT_NAMES for name, cell in value.items()):
        if len(tables) > 1:
            raise UsageError(f"it holds several lists of records ({', '.join(tables)}). Save one as a file of its own.")
        return list(value[tables[0]])
    if cells and all(isinstance(cell, list) and len(cell) == len(cells[0]) for cell in cells):
        return [dict(zip(value, row, strict=True)) for row in zip(*cells, strict=True)]
    return [value]
