"""The device, and a number format that is fast on it."""

from collections.abc import Iterable

import torch

from fairsay.core.errors import UsageError


def pick_device(wanted: str | None = None, dtype: str = "auto") -> str:
    """Return the wanted device, or else the best that is there. Refuse one that cannot run this number format."""
    available = {"cuda": torch.cuda.is_available(), "mps": torch.backends.mps.is_available(), "cpu": True}
    available |= {f"cuda:{index}": available["cuda"] for index in range(torch.cuda.device_count())}
    choices = ["cpu"] if dtype == "int8" else [name for name, present in available.items() if present]
    if wanted and wanted not in choices:
        raise UsageError(f"The device {wanted!r} cannot run {dtype} here. Choose from: {', '.join(choices)}.")
    if dtype == "int8" and not has_onednn():
        raise UsageError(
            "int8 needs an x86 processor with AVX2. If models.toml asks for it, remove that `dtype`. "
            "A checker that was measured in int8 has to be measured again here, with `fairsay run`."
        )
    return wanted or choices[0]


def pick_dtype(device: str) -> str:
    """Choose the quickest number format for the device."""
    if device == "cpu" and has_onednn() and has_int8_operators():
        return "int8"
    return "bfloat16" if has_bfloat16(device) else "float32" if device == "cpu" else "float16"


def has_bfloat16(device: str) -> bool:
    """Tell whether the device computes in bfloat16 itself. Emulated, it is several times slower than float32."""
    if device.startswith("cuda"):
        return bool(torch.cuda.is_bf16_supported(including_emulation=False))
    return bool(torch.backends.mps.is_macos_or_newer(14, 0)) if device == "mps" else _cpu_has("avx512_bf16")


def has_onednn() -> bool:
    """Tell whether oneDNN's kernels are quick here. On ARM its 8-bit ones are untried."""
    return bool(torch.backends.mkldnn.is_available()) and torch.backends.cpu.get_cpu_capability().startswith("AVX")


def has_operators(namespace: str, names: Iterable[str]) -> bool:
    """Tell whether `torch.ops` has these operators, which are private and may go in any release."""
    return all(hasattr(getattr(torch.ops, namespace), name) for name in names)


def has_int8_operators() -> bool:
    """Tell whether torch has the operators that `int8` uses on this processor."""
    kind = "qconv" if has_only_avx2() else "qlinear"
    return has_operators("onednn", [f"{kind}_prepack", f"{kind}_pointwise"])


def has_plain_int8_product() -> bool:
    """Tell whether `torch._int_mm`, which takes a weight in its usual layout, is there and quick."""
    return _cpu_has("avx512_vnni") and hasattr(torch, "_int_mm")


def has_only_avx2() -> bool:
    """Tell whether the processor lacks the later instructions for 8-bit products, AVX-512 and VNNI."""
    return not (_cpu_has("avx512_bw") or _cpu_has("avx_vnni"))


def _cpu_has(feature: str) -> bool:
    return bool(torch.cpu.get_capabilities().get(feature))
