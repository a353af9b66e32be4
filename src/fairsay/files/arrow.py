"""Sources that come as Arrow tables: Parquet and the hub."""

import io
from collections.abc import Iterable

import pyarrow as pa
import pyarrow.parquet as pq

from fairsay.core.errors import UsageError, first_line
from fairsay.files.layout import HUB
from fairsay.files.limits import MOST_BYTES, check_size
from fairsay.files.sheet import Sheet


def from_parquet(raw: bytes) -> Sheet:
    """Read a Parquet file, and keep its types for the output."""
    try:
        file = pq.ParquetFile(io.BytesIO(raw))
        sizes = [file.metadata.row_group(index).total_byte_size for index in range(file.num_row_groups)]
        check_size(rows=file.metadata.num_rows, columns=len(file.schema_arrow), size=sum(sizes))
        # A value that repeats is stored once, so a single row can be as large as its whole group.
        batch_size = min(max(MOST_BYTES // 4 // max([1, *sizes]), 16), 4096)
        return _from_batches(file.schema_arrow, file.iter_batches(batch_size, use_threads=False))
    except (pa.ArrowException, OSError, UnicodeError) as error:
        raise UsageError("the Parquet file is damaged.", excerpt=first_line(error)) from None


def from_hub(source: str) -> Sheet:
    """Read `hub:OWNER/NAME[:CONFIG]:SPLIT`. Class labels come as their names."""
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
    check_size(rows=table.num_rows, columns=table.num_columns, size=table.nbytes)
    for column, feature in dataset.features.items():
        if isinstance(feature, datasets.ClassLabel):
            labels = [None if code is None or code < 0 else feature.names[code] for code in table[column].to_pylist()]
            table = table.set_column(table.column_names.index(column), column, pa.array(labels, pa.string()))
    return _from_batches(table.schema, table.to_batches())


def _from_batches(schema: pa.Schema, batches: Iterable[pa.RecordBatch]) -> Sheet:
    """Convert batch by batch, and stop as soon as the unpacked values are past the limit."""
    rows: list[list[object]] = []
    size = 0
    for batch in batches:
        columns = []
        for name, stored in zip(schema.names, batch.columns, strict=True):
            column = stored.dictionary_decode() if pa.types.is_dictionary(stored.type) else stored
            size += column.nbytes
            check_size(size=size)
            try:
                columns.append(column.to_pylist())
            except UnicodeError:
                raise UsageError(f"the column {name!r} holds text that is not UTF-8.") from None
            except (ValueError, OverflowError, KeyError):  # A date out of Python's range, or an unknown time zone.
                raise UsageError(f"the column {name!r} holds a {column.type} that cannot be read. Drop it.") from None
        rows += map(list, zip(*columns, strict=True))
    return Sheet(schema.names, rows, types=schema)
