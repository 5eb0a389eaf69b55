"""ImageNet weights for the encoder."""

from pathlib import Path

from huggingface_hub import hf_hub_download
from torch import nn

from ..errors import InputError
from ..system.files import StrPath, sha256_of
from .weights import load_weights

_FILE = "model.safetensors"
# A repository's revision and its file's SHA-256, so that a later upload cannot change what a command trains.
_PINNED = {
    "timm/resnet18.a1_in1k": (
        "491b427b45c94c7fb0e78b5474cc919aff584bbf",
        "80c49dee3da4822c009c5a7fe591e9223c5a2cfcf95a4067ca4dfb5a7b89c612",
    )
}


def load_pretrained_encoder(network: nn.Module, source: StrPath) -> dict[str, str]:
    """Fill `network.encoder` from a local file or a Hugging Face repository. Returns what identifies the file."""
    path, origin = Path(source), {}
    is_repository = len(path.parts) == 2 and path.suffix not in (".pt", ".pth", ".bin", ".safetensors")
    revision, expected = _PINNED.get(str(source), (None, None))
    if is_repository and not path.exists():
        path = _download(str(source), revision)
        origin = {"repository": str(source), "revision": path.parent.name}
    load_weights(network.get_submodule("encoder"), path, allow_extra=True)
    digest = sha256_of(path)
    if origin and expected not in (None, digest):
        raise InputError(f"{path} is not the published file of {source}. Delete it, and it is downloaded again.")
    return {**origin, "sha256": digest}


def _download(repository: str, revision: str | None) -> Path:
    try:
        return Path(hf_hub_download(repository, _FILE, revision=revision))
    except Exception as error:  # the hub, its HTTP client and the cache each have errors of their own
        raise InputError(
            f"The pretrained encoder {repository} could not be downloaded ({type(error).__name__}). Offline, "
            f"fetch https://huggingface.co/{repository}/resolve/{revision or 'main'}/{_FILE} elsewhere and pass "
            "--encoder_weights FILE; or pass --encoder_weights none to start from random weights."
        ) from error
