"""A fine-tuned network as an ONNX file with 8-bit weights."""

import logging
import tempfile
import warnings
from pathlib import Path
from typing import Any

import torch
from onnx_ir.passes.common import ClearMetadataAndDocStringPass
from onnxruntime.quantization import QuantType, quantize_dynamic

from fairsay.core.atomic import atomically
from fairsay.core.errors import UsageError, first_line


class _OnOneWindow(torch.nn.Module):
    """The network's logits, and each layer's mean state as features. One window has no padding, so needs no mask."""

    def __init__(self, network: Any) -> None:
        super().__init__()
        self.network = network

    def forward(self, input_ids: torch.Tensor) -> Any:
        found = self.network(input_ids=input_ids, output_hidden_states=True)
        return found.logits, torch.cat([state.mean(1) for state in found.hidden_states], dim=1)


def export(network: Any, window: int, path: Path) -> None:
    """Write the network for windows of up to so many tokens."""
    logging.disable(logging.WARNING)  # The exporter and the quantiser warn of much that does not apply.
    handlers = logging.root.handlers.copy()  # The quantiser adds one, which would print each later message twice.
    try:
        with warnings.catch_warnings(action="ignore"), tempfile.TemporaryDirectory(prefix="fairsay-") as folder:
            whole = _exported(network, window, Path(folder) / "float32.onnx")
            with atomically(path) as draft:
                # Without VNNI, pairs of products are summed in 16 bits, which weights of full range would overflow.
                quantize_dynamic(
                    whole,
                    draft,
                    ["MatMul", "Gather"],
                    per_channel=True,
                    reduce_range=True,
                    weight_type=QuantType.QInt8,
                    extra_options={"MatMulConstBOnly": True},
                )
    finally:
        logging.disable(logging.NOTSET)
        logging.root.handlers[:] = handlers


def _exported(network: Any, window: int, path: Path) -> Path:
    example, tokens = torch.full((1, window // 2), 5), torch.export.Dim.AUTO
    try:
        program = torch.onnx.export(
            _OnOneWindow(network).eval(),
            (example,),
            input_names=["input_ids"],
            output_names=["logits", "features"],
            dynamic_shapes=[{1: tokens}],
            verbose=False,
        )
    except torch.onnx.OnnxExporterError as error:
        cause = first_line(error.__cause__ or error)
        raise UsageError(f"This encoder cannot be written as ONNX: {cause}. Choose another --model.") from None
    assert program
    ClearMetadataAndDocStringPass()(program.model)  # Each node would hold a traceback, with this machine's paths.
    program.save(path)
    return path
