"""The segmentation loss."""

import torch.nn.functional as F
from monai.losses.dice import DiceLoss
from torch import Tensor, nn


class UncertaintyWeightedLoss(nn.Module):
    """Dice + mean(w BCE), on logits with one sigmoid channel per structure.

        Dice = 1 - (2 sum(p y) + e) / (sum(p^2) + sum(y^2) + e)     over the batch, then averaged over channels
        w = base_weight + uncertainty_scale u

    Without an uncertainty, w is 1 and this is plain Dice + BCE, so it fits wherever MONAI takes a loss.

    Args:
        dice_weight: 0 switches Dice off.
        bce_weight: 0 switches BCE off.
        base_weight: 1 gives w = 1 + u. 0 gives w = u, which drops the loss on confidently wrong pixels.
        uncertainty_scale: how much an uncertain pixel gains.

    Example:
        loss = UncertaintyWeightedLoss()(logits, label, uncertainty)
    """

    def __init__(
        self,
        dice_weight: float = 1.0,
        bce_weight: float = 1.0,
        base_weight: float = 1.0,
        uncertainty_scale: float = 1.0,
    ) -> None:
        super().__init__()
        self.dice = DiceLoss(sigmoid=True, squared_pred=True, batch=True)
        self.dice_weight, self.bce_weight = dice_weight, bce_weight
        self.base_weight, self.uncertainty_scale = base_weight, uncertainty_scale

    def forward(self, logits: Tensor, target: Tensor, uncertainty: Tensor | None = None) -> Tensor:
        logits, target = logits.float(), target.float()
        weight = None if uncertainty is None else self.base_weight + self.uncertainty_scale * uncertainty.detach()
        bce = F.binary_cross_entropy_with_logits(logits, target, weight)
        return self.dice_weight * self.dice(logits, target) + self.bce_weight * bce
