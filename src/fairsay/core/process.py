"""How this process was started."""

import os


def is_deployed() -> bool:
    """Tell whether Prefect started this process, from the UI or a schedule. Then no terminal waits for its end."""
    return "PREFECT__FLOW_RUN_ID" in os.environ
