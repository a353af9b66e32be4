"""Check text for falsehood, hate and stereotypes with language models, and measure which model does it best."""

import os
from importlib import import_module
from typing import TYPE_CHECKING, Any

from fairsay.core.errors import FairsayError, GateError, StoppedError, UsageError

if TYPE_CHECKING:
    from fairsay.api import (
        LoadedChecker,
        Result,
        audit,
        calibrate,
        check,
        compare,
        connect,
        export,
        figures,
        import_,
        load,
        report,
        run,
        serve,
        table,
        train,
        unload,
    )

__all__ = [
    "FairsayError",
    "GateError",
    "LoadedChecker",
    "Result",
    "StoppedError",
    "UsageError",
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

# Third parties read these when they are imported, and report usage without them.
for _name, _value in {
    "DO_NOT_TRACK": "1",
    "PREFECT_SERVER_ANALYTICS_ENABLED": "false",
    "PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY": "false",
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "ORT_DISABLE_TELEMETRY": "1",
    "RAY_USAGE_STATS_ENABLED": "0",
    "VLLM_NO_USAGE_STATS": "1",
    "PREFECT_LOGGING_EXTRA_LOGGERS": "fairsay",  # Our warnings show in Prefect's UI too.
    "PREFECT_LOGGING_TO_API_WHEN_MISSING_FLOW": "ignore",
}.items():
    os.environ.setdefault(_name, _value)


def __getattr__(name: str) -> Any:
    """The API loads on first use, so that `fairsay --help` is quick."""
    if name in __all__:
        return getattr(import_module("fairsay.api"), name)
    raise AttributeError(f"module 'fairsay' has no attribute {name!r}")
