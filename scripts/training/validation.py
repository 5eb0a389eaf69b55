"""Watching source-site cases during training."""

from collections.abc import Sequence
from typing import Any

import torch
from monai.data.dataloader import DataLoader
from monai.engines.evaluator import SupervisedEvaluator
from monai.handlers.mean_dice import MeanDice
from monai.inferers.inferer import Inferer

from .monitor import VALIDATION_DICE
from .slices import SliceDataset


class Validator(SupervisedEvaluator):
    """Mean Dice of whole cases on the network's grid. It is only shown: a run always ends on its last weights."""

    def __init__(
        self,
        device: str | torch.device,
        dataset: SliceDataset,
        network: torch.nn.Module,
        inferer: Inferer,
        val_handlers: Sequence[Any] = (),
    ) -> None:
        super().__init__(
            torch.device(device),
            DataLoader(dataset, batch_size=1),
            network,
            inferer=inferer,
            key_val_metric={VALIDATION_DICE: MeanDice(output_transform=_masks)},
            val_handlers=val_handlers,
            decollate=False,
        )

    def run(self, global_epoch: int = 1) -> None:  # type: ignore[override]
        if self.state.epoch_length:
            super().run(global_epoch)


def _masks(output: dict[str, torch.Tensor]) -> tuple[torch.Tensor, torch.Tensor]:
    return output["pred"] > 0.5, output["label"] > 0.5
