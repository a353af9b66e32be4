"""Which matrix kernels a loaded model gets."""

from typing import Any

from fairsay.tasks.models.engine import int8, linear, packed
from fairsay.tasks.models.hardware import has_onednn


def with_fast_kernels(network: Any, dtype: str) -> Any:
    """Replace the network's linear layers by the quickest that this device has for the number format."""
    is_known = packed.supports(network)
    if dtype == "int8":
        return linear.rebuild(network, int8.kernel, join_siblings=is_known)
    if (dtype, network.device.type) == ("float32", "cpu") and is_known and has_onednn():
        return linear.rebuild(network, linear.float32, join_siblings=True)
    return network
