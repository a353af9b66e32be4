"""The Python API: each command's twin."""

from fairsay.api.measure import audit, calibrate, run, train
from fairsay.api.results import compare, connect, export, figures, import_, report, table
from fairsay.api.serving import serve
from fairsay.api.texts import LoadedChecker, Result, check, load, unload

__all__ = [
    "LoadedChecker",
    "Result",
    "audit",
    "calibrate",
    "check",
    "compare",
    "connect",
    "export",
    "figures",
    "import_",
    "load",
    "report",
    "run",
    "serve",
    "table",
    "train",
    "unload",
]
