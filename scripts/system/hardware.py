"""Which device and which precision to compute in."""

import ctypes
import platform

import torch

from ..errors import InputError

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3
_NEVER = -1


def reuse_freed_memory(largest_block: int) -> None:
    """Have glibc keep freed blocks up to this many bytes. Otherwise each layer's output is paged in afresh."""
    if platform.libc_ver()[0] == "glibc":
        mallopt = ctypes.CDLL(None).mallopt
        if not mallopt(_M_MMAP_THRESHOLD, largest_block):
            mallopt(_M_MMAP_THRESHOLD, 2**25)  # the most that glibc takes before 2.35
        mallopt(_M_TRIM_THRESHOLD, 8 * largest_block if 8 * largest_block < 2**31 else _NEVER)


def default_device() -> str:
    return f"cuda:{torch.cuda.current_device()}" if torch.cuda.is_available() else "cpu"


def has_native_bf16(device: torch.device) -> bool:
    """Emulated bfloat16 is slower than float32, so only real instructions count."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return device.type == "cpu" and (torch.cpu._is_avx512_bf16_supported() or torch.cpu._is_amx_tile_supported())


def autocast(device: torch.device, precision: str) -> torch.autocast:
    """The context for network passes; `precision` is "auto", "bf16" or "float32"."""
    if precision not in ("auto", "bf16", "float32"):
        raise InputError(f"precision is '{precision}'; choose auto, bf16 or float32.")
    enabled = precision == "bf16" or (precision == "auto" and has_native_bf16(device))
    return torch.autocast(device.type, torch.bfloat16, enabled=enabled)


def channels_last(images: torch.Tensor) -> torch.Tensor:
    return images.contiguous(memory_format=torch.channels_last)


def place(module: torch.nn.Module, device: torch.device | str) -> None:
    """Move a module to `device`, with its convolutions in channels-last order."""
    module.to(device=device, memory_format=torch.channels_last)  # type: ignore[call-overload]
