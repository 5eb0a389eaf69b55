"""Which device and which precision to compute in."""

import ctypes
import platform

import torch

from ..errors import InputError

# The largest freed block, in bytes, that is worth keeping for each kind of work.
INFERENCE_BLOCK, TRAINING_BLOCK = 2**24, 2**30
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3
_NEVER = -1


def reuse_freed_memory(largest_block: int) -> None:
    """Have glibc keep freed blocks up to this many bytes. Otherwise each layer's output is paged in afresh.

    It holds for the whole process, so only a command line calls it.
    """
    if platform.libc_ver()[0] == "glibc":
        mallopt = ctypes.CDLL(None).mallopt
        if not mallopt(_M_MMAP_THRESHOLD, largest_block):
            mallopt(_M_MMAP_THRESHOLD, 2**25)  # the most that glibc takes before 2.35
        mallopt(_M_TRIM_THRESHOLD, 8 * largest_block if 8 * largest_block < 2**31 else _NEVER)


def default_device() -> str:
    return f"cuda:{torch.cuda.current_device()}" if torch.cuda.is_available() else "cpu"


def choose_device(name: str | torch.device | None) -> torch.device:
    """The named device, if this computer has it; by default a GPU if there is one."""
    try:
        device = torch.device(name or default_device())
        count = torch.get_device_module(device).device_count()
    except (RuntimeError, TypeError):
        raise InputError(f"There is no device '{name}'. Write cpu, cuda, cuda:1 or mps.") from None
    if (device.index or 0) >= count:
        raise InputError(f"There is no device {device}: PyTorch sees {count} of that kind. Use --device cpu.")
    return device


def to_device(tensor: torch.Tensor, device: torch.device) -> torch.Tensor:
    """Only CUDA copies without waiting: on Apple's GPUs such a copy can read a temporary after it was freed."""
    return tensor.to(device, non_blocking=device.type == "cuda")


def uses_bfloat16(device: torch.device, precision: str) -> bool:
    """Emulated bfloat16 is slower than float32, so for "auto" only real instructions count."""
    if precision != "auto":
        return precision == "bf16"
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return device.type == "cpu" and (torch.cpu._is_avx512_bf16_supported() or torch.cpu._is_amx_tile_supported())


def autocast(device: torch.device, precision: str) -> torch.autocast:
    """The context for network passes; `precision` is "auto", "bf16" or "float32"."""
    return torch.autocast(device.type, torch.bfloat16, enabled=uses_bfloat16(device, precision))


def channels_last(images: torch.Tensor) -> torch.Tensor:
    return images.contiguous(memory_format=torch.channels_last)


def place(module: torch.nn.Module, device: torch.device | str) -> None:
    """Move a module to `device`, with its convolutions in channels-last order."""
    module.to(device=device, memory_format=torch.channels_last)  # type: ignore[call-overload]
