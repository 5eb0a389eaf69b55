"""BigAug (Zhang et al., TMI 2020)."""

import torch
from monai.transforms.compose import Compose
from torch import Tensor, nn

from .erm import Erm
from .method import Batch


class BigAug(Erm):
    """Plain training under a deep stack of MONAI transforms, which see one image at a time, scaled 0 to 1."""

    def __init__(self, network: nn.Module, loss: nn.Module, transforms: Compose) -> None:
        super().__init__(network, loss)
        self.transforms = transforms

    def forward(self, batch: Batch, progress: float) -> dict[str, Tensor]:
        return super().forward(self.augment(batch), progress)

    def augment(self, batch: Batch) -> Batch:
        self.transforms.set_random_state(int(torch.randint(2**31, ())))
        with torch.autocast(batch["image"].device.type, enabled=False):
            pairs = zip((batch["image"] + 1) / 2, batch["label"], strict=True)
            items = [self.transforms({"image": image, "label": label}) for image, label in pairs]
        image, label = (torch.stack([item[key].as_subclass(Tensor) for item in items]) for key in ("image", "label"))
        return {"image": image.clamp(0, 1) * 2 - 1, "label": label}
