"""Continuing after a kill."""

import logging
from pathlib import Path

import torch
from ignite.engine import Events

from ..errors import InputError
from ..networks.weights import read_tensors
from ..system import ranks
from ..system.files import StrPath, atomic_write, check_format_version
from .history import History
from .trainer import MethodTrainer

logger = logging.getLogger("dgseg")
FORMAT_VERSION = 1


class ResumeHandler:
    """Save the whole training state every so many steps, atomically, and pick it up when a run starts.

    It also attaches `history`, which must vouch for every step before a save. List it first,
    so that later handlers see the step that the run starts from.
    """

    def __init__(self, path: StrPath, history: History, every_steps: int = 50) -> None:
        self.path, self.history, self.every_steps = Path(path), history, every_steps

    def attach(self, engine: MethodTrainer) -> None:
        self.history.attach(engine)
        engine.add_event_handler(Events.STARTED, self.load)
        # When the next step is about to start, every handler has finished with the last one.
        engine.add_event_handler(Events.GET_BATCH_STARTED, self._save_if_due)
        engine.add_event_handler(Events.COMPLETED, self.save)

    def load(self, engine: MethodTrainer) -> None:
        if not self.path.exists():
            return
        state = read_tensors(self.path)
        check_format_version(state.get("format_version"), FORMAT_VERSION, self.path)
        engine.method.load_state_dict(state["method"])
        engine.optimizer.load_state_dict(state["optimizer"])
        self.history.rows = state["history"]
        engine.state.iteration, engine.state.epoch = state["step"], state["step"] // engine.state.epoch_length
        logger.info("Continuing from step %d of %d.", state["step"], engine.total_steps)

    def _save_if_due(self, engine: MethodTrainer) -> None:
        if engine.state.iteration and engine.state.iteration % self.every_steps == 0:
            self.save(engine)

    def save(self, engine: MethodTrainer) -> None:
        self.history.flush()
        weights = engine.method.state_dict()
        if not torch.stack([tensor.isfinite().all() for tensor in weights.values()]).all():
            raise InputError(f"The weights are not finite after step {engine.state.iteration}. {History.STOPPED}")
        if ranks.rank() > 0:
            return
        state = {
            "format_version": FORMAT_VERSION,
            "step": engine.state.iteration,
            "method": weights,
            "optimizer": engine.optimizer.state_dict(),
            "history": self.history.rows,
        }
        with atomic_write(self.path) as stream:
            torch.save(state, stream)
