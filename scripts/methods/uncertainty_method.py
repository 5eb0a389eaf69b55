"""The paper's method."""

from typing import Self

import torch
from torch import Tensor, nn

from ..errors import InputError
from ..networks.monte_carlo import MonteCarloDropout, binary_entropy, has_dropout, predict_without_dropout
from ..system.hardware import channels_last
from .method import Batch, Method


class UncertaintyMethod(Method):
    """Uncertainty-weighted segmentation of x and its restyled copy x^, kept consistent with a teacher.

        loss(f(x), y, u) and loss(f(x^), y, u),     u = entropy of the teacher's Monte Carlo mean on x^
        consistency(g(x^) to f(x)) and consistency(g(x) to f(x^))

    Each line is a mean over its two terms. x is the batch's "image" and x^ its "mixed"; without that entry,
    x^ is x and there is one term.

    Args:
        network: the student f; any 2D network that returns logits.
        teacher: g, a second network of the same kind, which `EmaTeacherHandler` moves.
        loss: takes logits, the label, and u or None.
        consistency: takes logits, the teacher's probability and the progress. None switches it off.
        monte_carlo: samples the teacher. None switches the uncertainty weight off.
        both_views: false lets the student see x^ alone and the teacher x alone; the teacher's one Monte Carlo
            mean is then both the consistency target and the source of u. The student makes half the passes.
    """

    def __init__(
        self,
        network: nn.Module,
        teacher: nn.Module,
        loss: nn.Module,
        consistency: nn.Module | None = None,
        monte_carlo: MonteCarloDropout | None = None,
        both_views: bool = True,
    ) -> None:
        super().__init__(network, loss)
        if monte_carlo is not None and not has_dropout(teacher):
            raise InputError(
                "The network has no dropout, so Monte Carlo passes would measure nothing. "
                "Give it a dropout rate, or pass --use_uncertainty False."
            )
        self.teacher = teacher.requires_grad_(False)
        self.consistency, self.monte_carlo = consistency, monte_carlo
        self.both_views = both_views

    def train(self, mode: bool = True) -> Self:
        super().train(mode)
        self.teacher.eval()
        return self

    def forward(self, batch: Batch, progress: float) -> dict[str, Tensor]:
        image, mixed = batch["image"], batch.get("mixed", batch["image"])
        paired = self.both_views and "mixed" in batch
        student_views, teacher_views = ([image, mixed], [mixed, image]) if paired else ([mixed], [image])
        logits = self.network(channels_last(torch.cat(student_views)))
        sampled = None if self.monte_carlo is None else self.monte_carlo(self.teacher, teacher_views[0])
        uncertainty = None if sampled is None else binary_entropy(sampled)
        losses = [self.loss(view, batch["label"], uncertainty) for view in logits.chunk(len(student_views))]
        terms = {"segmentation": torch.stack(losses).mean()}
        if self.consistency is not None:
            target = (
                predict_without_dropout(self.teacher, torch.cat(teacher_views))
                if self.both_views or sampled is None
                else sampled
            )
            terms["consistency"] = self.consistency(logits, target, progress)
        return terms
