"""The teacher that follows the student."""

import copy

import torch
from ignite.engine import Engine, Events
from torch import Tensor, nn


class EmaTeacherHandler:
    """After each step, g <- m g + (1 - m) f, for parameters and norm statistics alike.

    When a run starts at its first step, the teacher becomes a copy of the student. So list this handler after
    whatever loads the student's weights. A resumed run keeps the teacher that it loaded.

    Args:
        network: the student f.
        teacher: g; by default a copy of the student, found in `.teacher`.
        momentum: m. With 0 the teacher is the student.
        warm_up: use min(m, (1 + step) / (10 + step)), so that a short run does not learn from random weights.

    Example:
        ema = EmaTeacherHandler(network)
        SupervisedTrainer(..., train_handlers=[ema]).run()
    """

    def __init__(
        self, network: nn.Module, teacher: nn.Module | None = None, momentum: float = 0.99, warm_up: bool = False
    ) -> None:
        if not 0 <= momentum <= 1:
            raise ValueError(f"The teacher's momentum is {momentum}; it must lie between 0 and 1.")
        self.network, self.momentum, self.warm_up = network, momentum, warm_up
        self.teacher = (copy.deepcopy(network) if teacher is None else teacher).requires_grad_(False).eval()

    def attach(self, engine: Engine) -> None:
        engine.add_event_handler(Events.STARTED, self.start)
        engine.add_event_handler(Events.ITERATION_COMPLETED, self.update)

    def start(self, engine: Engine) -> None:
        self._followers, self._leaders = _averaged(self.teacher), _averaged(self.network)
        if engine.state.iteration == 0:
            self.teacher.load_state_dict(self.network.state_dict())

    @torch.no_grad()
    def update(self, engine: Engine) -> None:
        step = engine.state.iteration
        momentum = min(self.momentum, (1 + step) / (10 + step)) if self.warm_up else self.momentum
        torch._foreach_lerp_(self._followers, self._leaders, 1 - momentum)


def _averaged(network: nn.Module) -> list[Tensor]:
    return [tensor for tensor in (*network.parameters(), *network.buffers()) if tensor.is_floating_point()]
