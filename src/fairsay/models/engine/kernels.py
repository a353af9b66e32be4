"""Which matrix kernels a loaded model gets."""

import logging
from typing import Any

from fairsay.core.model import ModelSpec
from fairsay.models.engine import int8, linear, memory, packed
from fairsay.models.engine.converted import Converted
from fairsay.models.hardware import has_int8_operators, has_onednn, has_operators

log = logging.getLogger(__name__)

ENCODERS = ("bert", "mpnet")  # Their code only calls its linear layers, so those can be replaced.


def with_fast_kernels(network: Any, spec: ModelSpec) -> Any:
    """Replace the network's linear layers by the quickest that this device has for the number format."""
    if network.device.type == "cpu":
        memory.reuse_freed_blocks()
    is_supported = packed.supports(network)
    if spec.dtype == "int8":
        if not has_int8_operators():
            log.warning("This torch lacks oneDNN's 8-bit operators, so int8 is slow. float32 may be quicker.")
        converted = Converted(spec)
        return linear.rebuild(network, lambda *given: int8.Int8Product(converted.weight(*given)), fuse=is_supported)
    has_kernel = has_onednn() and has_operators("mkldnn", linear.FLOAT32_OPERATORS)
    is_known = is_supported or network.config.model_type in ENCODERS
    if (spec.dtype, network.device.type) == ("float32", "cpu") and is_known and has_kernel:
        return linear.rebuild(network, linear.float32, fuse=is_supported)
    return network
