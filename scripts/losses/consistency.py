"""The student-teacher consistency loss."""

import math

import torch.nn.functional as F
from torch import Tensor, nn

from ..networks.monte_carlo import binary_entropy


class ConsistencyLoss(nn.Module):
    """beta(t) times the mean Bernoulli KL from the teacher's probability q to the student's p.

        KL = q ln(q / p) + (1 - q) ln((1 - q) / (1 - p))
        beta(t) = beta exp(-5 (1 - min(t / ramp, 1))^2)

    Both KL terms are needed: the first alone is least where the student predicts 1. The teacher gets no
    gradient, and saturated predictions stay finite.

    Args:
        beta: the weight after the ramp.
        ramp: the share of training over which the weight rises; 0 applies it at once.

    Example:
        loss = ConsistencyLoss(beta=2)(student_logits, teacher_probability, progress=step / steps)
    """

    def __init__(self, beta: float = 200.0, ramp: float = 0.1) -> None:
        super().__init__()
        self.beta, self.ramp = beta, ramp

    def weight(self, progress: float) -> float:
        ramped = min(progress / self.ramp, 1.0) if self.ramp else 1.0
        return self.beta * math.exp(-5 * (1 - ramped) ** 2)

    def forward(self, logits: Tensor, teacher_probability: Tensor, progress: float = 1.0) -> Tensor:
        target = teacher_probability.detach().float()
        divergence = F.binary_cross_entropy_with_logits(logits.float(), target) - binary_entropy(target).mean()
        return self.weight(progress) * divergence
