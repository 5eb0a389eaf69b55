"""Borrowing PyTorch's global random generators, which dropout and weight initialisation draw from."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

import torch

# Threads hold this while they use the generators. Training does not: it runs alone, or in a process of its own.
RANDOMNESS_LOCK = threading.Lock()
_CPU = torch.device("cpu")


def reseed(seed: int, device: torch.device = _CPU) -> None:
    """Seed the host's generator and that of `device`. `torch.manual_seed` would reset every other GPU's too."""
    torch.default_generator.manual_seed(seed)
    if device.type != "cpu":
        torch.get_device_module(device).set_rng_state(torch.Generator(device).manual_seed(seed).get_state(), device)


@contextmanager
def seeded(seed: int, device: torch.device = _CPU) -> Iterator[None]:
    """Seed the generators, and afterwards give the caller back their earlier state."""
    accelerators = {"devices": []} if device.type == "cpu" else {"devices": [device], "device_type": device.type}
    with torch.random.fork_rng(**accelerators):  # type: ignore[arg-type]
        reseed(seed, device)
        yield
