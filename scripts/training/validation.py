"""Watching source-site cases during training."""

from collections.abc import Sequence
from statistics import fmean
from typing import Any

import torch
from ignite.engine import Events
from monai.data.dataset import Dataset
from monai.engines.evaluator import SupervisedEvaluator

from ..data.cases import Case
from ..evaluation.metrics import dice
from ..model.plan import Plan
from ..model.provenance import Provenance
from ..segmenting.model import Model
from .monitor import VALIDATION_DICE


class Validator(SupervisedEvaluator):
    """Mean Dice of the masks that `predict` would write. It is only shown: a run always ends on its last weights."""

    def __init__(
        self,
        device: str | torch.device,
        dataset: Dataset,
        network: torch.nn.Module,
        plan: Plan,
        val_handlers: Sequence[Any] = (),
    ) -> None:
        self.plan, self._scores = plan, list[float]()
        cases: Any = [Case.from_item(item) for item in dataset.data]
        super().__init__(torch.device(device), cases, network, decollate=False)
        self.add_event_handler(Events.EPOCH_COMPLETED, self._publish)
        self._register_handlers(val_handlers)

    def run(self, global_epoch: int = 1) -> None:  # type: ignore[override]
        if self.state.epoch_length:
            self._model, self._scores = Model(self.plan, self.network, Provenance(self.plan.task.name)), []
            super().run(global_epoch)

    def _iteration(self, engine: Any, batchdata: Any) -> dict[str, Any]:
        task, found = self.plan.task, self._model(batchdata.source)
        truth = batchdata.read_mask(found.scan, task)
        self._scores += map(dice, task.to_structures(found.mask), task.to_structures(truth))
        return {}

    def _publish(self) -> None:
        self.state.metrics[VALIDATION_DICE] = fmean(self._scores)
