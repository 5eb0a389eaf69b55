"""The one training step."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from ignite.engine import Events
from monai.engines.trainer import SupervisedTrainer
from monai.engines.utils import IterationEvents
from monai.inferers.inferer import Inferer
from monai.transforms.compose import Compose
from torch import Tensor
from torch.nn.modules.batchnorm import _BatchNorm
from torch.nn.parallel import DistributedDataParallel

from ..errors import InputError
from ..methods.method import Method
from ..system import ranks
from ..system.hardware import autocast, place, to_device
from ..system.randomness import reseed
from .loader import SliceLoader

# Methods and transforms branch on these, which would make the host wait for a GPU.
_ON_HOST = ("site", "sagittal")


class MethodTrainer(SupervisedTrainer):
    """Trains a `Method`: augment the batch on the device, sum the loss terms, take one optimiser step.

    Every random draw and the learning rate follow from the seed and the step number alone. So a checkpoint needs
    no generator or scheduler state, and `max_epochs` can be overridden freely.

    Args:
        augmentation: applied to the whole batch.
        warm_up: the share of steps over which the learning rate rises.
        cosine_decay: let the rate fall to 0; otherwise it stays.
        fixed_norms: the share of the steps, at the end, in which batch norms use their stored statistics, as they
            do at inference. A batch's own statistics hide a rare image, such as a flat one, whose features are huge.
        precision: "auto" takes bfloat16 where the hardware has it; or "bf16", or "float32".
    """

    def __init__(
        self,
        device: str | torch.device,
        max_epochs: int,
        train_data_loader: SliceLoader,
        method: Method,
        optimizer: torch.optim.Optimizer,
        augmentation: Compose,
        seed: int = 0,
        warm_up: float = 0.0,
        cosine_decay: bool = False,
        fixed_norms: float = 0.0,
        precision: str = "auto",
        inferer: Inferer | None = None,
        train_handlers: Sequence[Any] = (),
    ) -> None:
        if not isinstance(max_epochs, int) or max_epochs < 1:
            raise InputError(f"epochs is {max_epochs!r}; it must be a whole number, 1 or more.")
        place(method, device)
        self.method, self.loader, self.augmentation, self.seed = method, train_data_loader, augmentation, seed
        self.warm_up, self.cosine_decay, self.precision = warm_up, cosine_decay, precision
        self.fixed_norms, self._norms = fixed_norms, [one for one in method.modules() if isinstance(one, _BatchNorm)]
        self._peak_rates = [group["lr"] for group in optimizer.param_groups]
        super().__init__(
            device,
            max_epochs,
            train_data_loader,
            method.network,
            optimizer,
            method.loss,
            inferer=inferer,
            train_handlers=train_handlers,
            decollate=False,
        )
        self.add_event_handler(Events.EPOCH_STARTED, self._start_epoch)

    @property
    def total_steps(self) -> int:
        return int(self.state.max_epochs * self.state.epoch_length)

    def run(self) -> None:  # type: ignore[override]
        self.state.epoch_length = self.loader.epoch_length
        self._stepped: torch.nn.Module = self.method
        if ranks.count() > 1:
            self._stepped = DistributedDataParallel(self.method, find_unused_parameters=True)
        super().run()

    def _start_epoch(self) -> None:
        self.method.train()
        self.loader.step = self.state.iteration

    def _share_norm_statistics(self) -> None:
        """DDP would do it only at the next step, after each rank's teacher had averaged in its own."""
        if ranks.count() > 1 and (buffers := [b for b in self.method.buffers() if b.is_floating_point()]):
            flat = torch.cat([buffer.flatten() for buffer in buffers])
            torch.distributed.all_reduce(flat)
            for buffer, total in zip(buffers, flat.split([buffer.numel() for buffer in buffers]), strict=True):
                buffer.copy_(total.view_as(buffer) / ranks.count())

    def rate_factor(self, step: int) -> float:
        rising = (step + 1) / (self.warm_up * self.total_steps) if self.warm_up else 1.0
        return min(rising, (1 + math.cos(math.pi * step / self.total_steps)) / 2 if self.cosine_decay else 1.0)

    def _iteration(self, engine: Any, batchdata: dict[str, Tensor]) -> Any:
        step, device = self.state.iteration - 1, self.state.device
        step_seed = int(np.random.SeedSequence([self.seed, step * ranks.count() + ranks.rank()]).generate_state(1)[0])
        reseed(step_seed, device)
        self.augmentation.set_random_state(step_seed)
        for group, peak in zip(self.optimizer.param_groups, self._peak_rates, strict=True):
            group["lr"] = peak * self.rate_factor(step)

        batch = {key: values if key in _ON_HOST else to_device(values, device) for key, values in batchdata.items()}
        if step >= (1 - self.fixed_norms) * self.total_steps:
            for norm in self._norms:
                norm.eval()
        if step == 0:
            self.method.before_first_step()
        batch = self.augmentation(batch)
        with autocast(device, self.precision):
            terms = self._stepped(batch, step / self.total_steps)
        loss = torch.stack(list(terms.values())).sum()
        # MONAI's logging handlers expect a list, as decollation would give.
        output = self.state.output = [
            {"loss": loss.detach(), "terms": {name: term.detach() for name, term in terms.items()}}
        ]
        self.fire_event(IterationEvents.LOSS_COMPLETED)
        self.optimizer.zero_grad()
        loss.backward()
        self.fire_event(IterationEvents.BACKWARD_COMPLETED)
        self.optimizer.step()
        self.method.after_step(step + 1, self.total_steps)
        self._share_norm_statistics()
        self.fire_event(IterationEvents.MODEL_COMPLETED)
        return output
