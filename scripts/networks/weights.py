"""Saving and loading weights. Weights that do not fit are an error, never a warning."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from ..errors import InputError
from ..system.files import StrPath, atomic_write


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


def load_weights(network: nn.Module, path: Path, allow_extra: bool = False) -> None:
    """Fill every parameter of `network` from `path`."""
    state, needed = read_tensors(path), network.state_dict()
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


def load_pretrained_encoder(network: nn.Module, source: StrPath) -> None:
    """Fill `network.encoder` from a local file or a Hugging Face repository such as `timm/resnet18.a1_in1k`."""
    path = Path(source)
    is_repository = len(path.parts) == 2 and path.suffix not in (".pt", ".pth", ".bin", ".safetensors")
    if is_repository and not path.exists():
        path = _download(str(source))
    load_weights(network.get_submodule("encoder"), path, allow_extra=True)


def _download(repository: str) -> Path:
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    cached = try_to_load_from_cache(repository, "model.safetensors")
    try:
        return Path(cached if isinstance(cached, str) else hf_hub_download(repository, "model.safetensors"))
    except Exception as error:  # the hub, its HTTP client and the cache each have errors of their own
        raise InputError(
            f"The pretrained encoder {repository} could not be downloaded ({type(error).__name__}). Offline, "
            f"fetch https://huggingface.co/{repository}/resolve/main/model.safetensors elsewhere and pass "
            "--encoder_weights FILE; or pass --encoder_weights none to start from random weights."
        ) from error
