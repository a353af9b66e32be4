"""How much is read. A small file can unpack to a huge table, so readers check these before they build one."""

from typing import Any

from fairsay.core.errors import UsageError

MOST_BYTES = 512 * 2**20
MOST_ROWS = 2_000_000
MOST_COLUMNS = 16_384  # As in a spreadsheet.
MOST_CELLS = 20_000_000
MOST_CHARACTERS = 10_000_000  # In a cell that a model reads.
MOST_LEVELS = 64  # Of lists and objects inside each other.
MOST_REASONS = 50  # In a column of reasons. One with more holds notes, and each would be labelled for every row.


def check_size(*, rows: int = 0, columns: int = 0, size: int = 0) -> None:
    """Refuse a table that is past a limit. `size` is in bytes, unpacked."""
    if size > MOST_BYTES:
        raise UsageError(f"it holds more than {MOST_BYTES // 2**20} MB once unpacked. Split it.")
    if rows > MOST_ROWS:
        raise UsageError(f"it has more than {MOST_ROWS:,} rows. Split it.")
    if columns > MOST_COLUMNS:
        raise UsageError(f"it has more than {MOST_COLUMNS:,} columns. Keep only those that you need.")
    if rows * columns > MOST_CELLS:
        raise UsageError(f"its {columns:,} columns make more than {MOST_CELLS:,} cells. Split it, or drop columns.")


def is_too_deep(value: Any) -> bool:
    """Tell whether a value's lists and objects are nested past the limit."""
    level = [value]
    for _ in range(MOST_LEVELS + 1):
        level = [member for member in level if isinstance(member, dict | list | tuple)]
        if not level:
            return False
        level = [inner for member in level for inner in (member.values() if isinstance(member, dict) else member)]
    return True
