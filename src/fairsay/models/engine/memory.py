"""Advice to Linux and to torch about memory. It changes no result."""

import ctypes
import mmap
import os
import platform
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from torch import Tensor

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD, _MADV_PAGEOUT = -1, -3, 21
_libc = ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None


def reuse_freed_blocks() -> None:
    """Have the allocator keep what a layer frees. By default the system takes it back, and clears it for the next."""
    if _libc:
        _libc.mallopt(_M_MMAP_THRESHOLD, 32 * 2**20)
        _libc.mallopt(_M_TRIM_THRESHOLD, 256 * 2**20)


def limit_kernel_caches() -> None:
    """Keep the compiled code of fewer shapes of batch. With torch's 1,024, a long process's memory creeps up."""
    os.environ.setdefault("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "128")
    os.environ.setdefault("LRU_CACHE_CAPACITY", "16")


def page_out(tensor: "Tensor") -> None:
    """Say that a tensor is not needed soon. A checkpoint's pages would stay in memory until all of them are read."""
    if _libc:
        start = tensor.data_ptr() - tensor.data_ptr() % mmap.PAGESIZE
        _libc.madvise(ctypes.c_void_p(start), ctypes.c_size_t(tensor.nbytes), _MADV_PAGEOUT)
