"""The queries behind the report, the figures and `compare`."""

from pathlib import Path

_FOLDER = Path(__file__).parent / "sql"


def read_sql(name: str) -> str:
    """Read the query in sql/NAME.sql."""
    return (_FOLDER / f"{name}.sql").read_text(encoding="utf-8")
