"""The device, and a number format that is fast on it."""

import torch

from fairsay.tasks.method.errors import UsageError


def pick_device(wanted: str | None = None, dtype: str = "auto") -> str:
    available = {"cuda": torch.cuda.is_available(), "mps": torch.backends.mps.is_available(), "cpu": True}
    choices = ["cpu"] if dtype == "int8" else [name for name, present in available.items() if present]
    if wanted and wanted.partition(":")[0] not in choices:
        raise UsageError(f"The device {wanted!r} cannot run {dtype} here. Choose from: {', '.join(choices)}.")
    return wanted or choices[0]


def pick_dtype(device: str) -> str:
    if device.startswith("cuda"):
        return "bfloat16" if torch.cuda.is_bf16_supported(including_emulation=False) else "float16"
    if device == "mps":
        return "bfloat16" if torch.backends.mps.is_macos_or_newer(14, 0) else "float16"
    # Emulated bfloat16 is several times slower than float32.
    if torch.cpu._is_avx512_bf16_supported():
        return "bfloat16"
    return "int8" if integer_kernel() else "float32"


def integer_kernel() -> str | None:
    """What multiplies 8-bit matrices quickly here, if anything does."""
    if torch.cpu._is_vnni_supported():
        return "int_mm"
    has_fbgemm = torch.backends.quantized.engine in ("x86", "fbgemm") and hasattr(torch.ops.quantized, "linear_prepack")
    return "fbgemm" if has_fbgemm and hasattr(torch, "_make_per_channel_quantized_tensor") else None
