"""The Python API: each command's twin."""

from fairsay.api.measure import calibrate, run, train
from fairsay.api.results import compare, connect, export, figures, import_, report, table
from fairsay.api.texts import Result, check, unload

__all__ = [
    "Result",
    "calibrate",
    "check",
    "compare",
    "connect",
    "export",
    "figures",
    "import_",
    "report",
    "run",
    "table",
    "train",
    "unload",
]
