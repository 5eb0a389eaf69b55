"""Running as one of several processes under `torchrun`. Alone, a process is rank 0 of 1."""

import atexit
import os
from collections.abc import Callable
from datetime import timedelta
from typing import TypeVar, cast

import torch
import torch.distributed as dist

from ..errors import InputError

T = TypeVar("T")


def join(device: str | None = None) -> None:
    """Join the process group, if `torchrun` started several processes, and give each its GPU."""
    if int(os.environ.get("WORLD_SIZE", 1)) == 1 or dist.is_initialized():
        return
    gpus = torch.cuda.device_count() if str(device or "cuda").startswith("cuda") else 0
    if gpus:
        torch.cuda.set_device(int(os.environ["LOCAL_RANK"]) % gpus)
    # NCCL refuses two processes on one GPU. Left to itself, PyTorch would pick the accelerator's backend alone.
    has_gpu_each = gpus >= int(os.environ.get("LOCAL_WORLD_SIZE", 1)) and dist.is_nccl_available()
    # Ranks wait for each other for as long as a data check or a share of a batch takes.
    dist.init_process_group("cpu:gloo,cuda:nccl" if has_gpu_each else "gloo", timeout=timedelta(days=1))
    atexit.register(dist.destroy_process_group)


def rank() -> int:
    return dist.get_rank() if dist.is_initialized() else 0


def count() -> int:
    return dist.get_world_size() if dist.is_initialized() else 1


def gather(value: T) -> list[T]:
    """Every rank's value, on every rank."""
    values = [value] * count()
    if count() > 1:
        dist.all_gather_object(values, value)
    return values


def on_first(action: Callable[[], T]) -> T:
    """Run `action` on rank 0 while the others wait; all get its result, or its `InputError`."""
    if count() == 1:
        return action()
    outcome: T | InputError | None = None
    if rank() == 0:
        try:
            outcome = action()
        except InputError as error:
            outcome = error
    if isinstance(first := gather(outcome)[0], InputError):
        raise first
    return cast(T, first)
