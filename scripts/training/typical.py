"""What the training cases were like, so that a later result can be told to be unlike them."""

from torch import nn

from ..quality.familiarity import Appearance, learn_appearance, texture
from ..quality.proportion import proportion, usual_proportions
from .slices import SliceDataset

_MOST_IMAGES = 1000


def typical_appearance(network: nn.Module, dataset: SliceDataset) -> Appearance | None:
    """The texture of the object in photographs, as the trained network sees it."""
    task = dataset.task
    if task.is_volume or not task.one_piece or not hasattr(network, "decode_features"):
        return None
    network.eval()
    cases = dataset.cases[:: len(dataset.cases) // _MOST_IMAGES + 1]
    return learn_appearance(
        [texture(network, dataset.read(case, 0)[None, : -task.channels], case.box) for case in cases if case.box]
    )


def typical_proportions(dataset: SliceDataset) -> tuple[float, float] | None:
    """For one object in a volume, the range of its depth over its width."""
    if not (dataset.task.is_volume and dataset.task.one_piece):
        return None
    seen = [proportion(case.box, case.spacing) for case in dataset.cases if case.box]
    return usual_proportions(seen, dataset.plan.review.proportion)
