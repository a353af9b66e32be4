"""Python rows into and out of DuckDB and Parquet, a batch at a time."""

from collections.abc import Iterable, Iterator, Mapping
from functools import cache
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq
from more_itertools import chunked

from fairsay.store.database import Connection, shared
from fairsay.store.schemas import Schema, empty_select

Row = Mapping[str, Any]

BATCH = 4096


def select(connection: Connection, query: str) -> Iterator[dict[str, Any]]:
    """Yield a query's rows as dictionaries."""
    with connection.cursor() as cursor:
        names = [column[0] for column in cursor.execute(query).description]
        while batch := cursor.fetchmany(BATCH):
            yield from (dict(zip(names, row, strict=True)) for row in batch)


def load(connection: Connection, table: str, schema: Schema, rows: Iterable[Row]) -> None:
    """Make a table of the rows. A column that a row lacks is NULL."""
    connection.execute(f"create or replace table {table} as {empty_select(schema)}")
    for batch in _tables(schema, rows):
        connection.from_arrow(batch).insert_into(table)


def write(path: Path, schema: Schema, rows: Iterable[Row]) -> None:
    """Write the rows to a Parquet file. A column that a row lacks is NULL."""
    with path.open("wb") as file, pq.ParquetWriter(file, _arrow(empty_select(schema)), compression="zstd") as writer:
        for batch in _tables(schema, rows):
            writer.write_table(batch)


def _tables(schema: Schema, rows: Iterable[Row]) -> Iterator[pa.Table]:
    arrow = _arrow(empty_select(schema))
    return (pa.Table.from_pylist(batch, arrow) for batch in chunked(rows, BATCH))


@cache
def _arrow(query: str) -> pa.Schema:
    with shared() as connection:
        return connection.sql(query).to_arrow_table().schema
