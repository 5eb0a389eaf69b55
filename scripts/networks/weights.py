"""Saving and loading weights. Weights that do not fit are an error, never a warning."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from ..errors import InputError
from ..system.files import atomic_write


def save_weights(state: Mapping[str, Tensor], path: Path) -> None:
    flat = {name: tensor.cpu().contiguous() for name, tensor in state.items()}
    with atomic_write(path) as stream:
        torch.save(flat, stream)


def read_tensors(path: Path) -> dict[str, Any]:
    if not path.is_file():
        raise InputError(f"There are no weights at {path}.")
    try:
        if path.suffix == ".safetensors":
            from safetensors.torch import load_file

            return load_file(path)
        return dict(torch.load(path, map_location="cpu", weights_only=True))
    except Exception as error:  # zip, pickle and safetensors each have errors of their own
        raise InputError(f"{path} is damaged, or holds more than tensors ({type(error).__name__}).") from error


def load_weights(network: nn.Module, path: Path, allow_extra: bool = False, new_head: bool = False) -> None:
    """Fill every parameter of `network` from `path`. With `new_head`, a last layer of another width stays as it is."""
    state, needed = read_tensors(path), network.state_dict()
    if new_head:
        last_layer = [name for name, _ in network.named_parameters()][-1].rpartition(".")[0]
        head = {name: tensor for name, tensor in needed.items() if name.rpartition(".")[0] == last_layer}
        state |= {name: tensor for name, tensor in head.items() if name in state and state[name].shape != tensor.shape}
    unfit = [
        name
        for name, tensor in needed.items()
        if getattr(state.get(name), "shape", None) != tensor.shape and not name.endswith("num_batches_tracked")
    ]
    unfit += [] if allow_extra else [name for name in state if name not in needed]
    if unfit:
        raise InputError(
            f"The weights in {path} do not fit this {type(network).__name__}: {len(unfit)} tensors are "
            f"missing, extra or of another shape, {unfit[0]} among them."
        )
    if not all(state[name].isfinite().all() for name in needed if name in state):
        raise InputError(f"The weights in {path} are not all finite.")
    network.load_state_dict(state, strict=False)
