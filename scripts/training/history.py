"""The record of a run's losses and validation scores."""

import math
from collections.abc import Callable

import torch
from ignite.engine import Engine, Events

from ..errors import InputError

Row = dict[str, float]


class History:
    """Collects each step's loss terms, and stops the run if one is not finite.

    Reading a value from a GPU makes the host wait, so there they are read in bunches, and always before a
    checkpoint is written.
    """

    STOPPED = "The run has stopped and keeps its last good checkpoint. Start a new one with a lower learning_rate."
    _GPU_BUNCH = 25

    def __init__(self) -> None:
        self.rows: list[Row] = []
        self.listeners: list[Callable[[Row], None]] = []
        self._pending: list[tuple[int, dict[str, torch.Tensor]]] = []

    def attach(self, engine: Engine) -> None:
        engine.add_event_handler(Events.ITERATION_COMPLETED, self._collect)

    def _collect(self, engine: Engine) -> None:
        output: dict = engine.state.output[0]  # type: ignore
        self._pending.append((engine.state.iteration, {"loss": output["loss"], **output["terms"]}))
        if output["loss"].device.type == "cpu" or len(self._pending) >= self._GPU_BUNCH:
            self.flush()

    def flush(self) -> None:
        pending, self._pending = self._pending, []
        for step, terms in pending:
            values = dict(zip(terms, torch.stack(list(terms.values())).tolist(), strict=True))
            if not math.isfinite(values["loss"]):
                raise InputError(f"The loss is not finite at step {step}. {self.STOPPED}")
            self.add({"step": step, **values})

    def add(self, row: Row) -> None:
        self.rows.append(row)
        for listener in self.listeners:
            listener(row)
