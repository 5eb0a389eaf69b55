"""What a trained model's photographs looked like."""

from torch import nn

from ..quality.familiarity import Appearance, learn_appearance, texture
from .slices import SliceDataset

_MOST_IMAGES = 1000


def training_appearance(network: nn.Module, dataset: SliceDataset) -> Appearance | None:
    """Volumes need none: on anything but their organ, the Monte Carlo passes find nothing or disagree."""
    task = dataset.task
    if task.is_volume or not task.one_piece or not hasattr(network, "decode_features"):
        return None
    network.eval()
    cases = dataset.cases[:: len(dataset.cases) // _MOST_IMAGES + 1]
    return learn_appearance(
        [texture(network, dataset.read(case, 0)[None, : -task.channels], case.box) for case in cases if case.box]
    )
