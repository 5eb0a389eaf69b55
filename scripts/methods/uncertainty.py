"""The paper's method."""

import torch
from torch import Tensor, nn

from ..errors import InputError
from ..hardware import channels_last
from ..uncertainty import MonteCarloDropout, binary_entropy, has_dropout, predict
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
        both_directions: false keeps only the first consistency term.
        reuse_samples: let the Monte Carlo mean stand in for g(x^), which saves a teacher pass.
    """

    def __init__(
        self,
        network: nn.Module,
        teacher: nn.Module,
        loss: nn.Module,
        consistency: nn.Module | None = None,
        monte_carlo: MonteCarloDropout | None = None,
        both_directions: bool = True,
        reuse_samples: bool = False,
    ) -> None:
        super().__init__(network, loss)
        if monte_carlo is not None and not has_dropout(teacher):
            raise InputError(
                "The network has no dropout, so Monte Carlo passes would measure nothing. "
                "Give it a dropout rate, or pass --use_uncertainty False."
            )
        self.teacher = teacher.requires_grad_(False)
        self.consistency, self.monte_carlo = consistency, monte_carlo
        self.both_directions, self.reuse_samples = both_directions, reuse_samples

    def forward(self, batch: Batch, progress: float) -> dict[str, Tensor]:
        views = [batch[key] for key in ("image", "mixed") if key in batch]
        logits = self.network(channels_last(torch.cat(views)))
        sampled = None if self.monte_carlo is None else self.monte_carlo(self.teacher, views[-1])
        uncertainty = None if sampled is None else binary_entropy(sampled)
        losses = [self.loss(view, batch["label"], uncertainty) for view in logits.chunk(len(views))]
        terms = {"segmentation": torch.stack(losses).mean()}
        if self.consistency is not None:
            targets = [sampled if sampled is not None and self.reuse_samples else predict(self.teacher, views[-1])]
            if self.both_directions and len(views) == 2:
                targets.append(predict(self.teacher, views[0]))
            target = torch.cat(targets)
            terms["consistency"] = self.consistency(logits[: len(target)], target, progress)
        return terms
