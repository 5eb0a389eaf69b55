"""Continuing after a kill."""

import logging
import time
from pathlib import Path

import torch
from ignite.engine import Events

from ..errors import InputError
from ..networks.weights import read_tensors
from ..system import ranks
from ..system.files import StrPath, atomic_write, check_format_version
from .history import History
from .run_record import CHECKPOINT_FILE
from .trainer import MethodTrainer

logger = logging.getLogger("dgseg")
FORMAT_VERSION = 1


class ResumeHandler:
    """Save the whole training state now and then, atomically, and pick it up when a run starts.

    List it first, so that later handlers see the step that the run starts from.

    Args:
        output_dir: the run's folder.
        history: is attached here, and checks before each save that every loss so far was finite.
        every_seconds: the time between saves.
        every_steps: save by steps instead.
    """

    def __init__(
        self, output_dir: StrPath, history: History, every_seconds: float = 30, every_steps: int | None = None
    ) -> None:
        self.path, self.history = Path(output_dir).expanduser() / CHECKPOINT_FILE, history
        self.every_seconds, self.every_steps = every_seconds, every_steps

    def attach(self, engine: MethodTrainer) -> None:
        self.history.attach(engine)
        engine.add_event_handler(Events.STARTED, self.load)
        # When the next step is about to start, every handler has finished with the last one.
        engine.add_event_handler(Events.GET_BATCH_STARTED, self._save_if_due)
        engine.add_event_handler(Events.COMPLETED, self.save)

    def load(self, engine: MethodTrainer) -> None:
        self._saved_at = time.monotonic()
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
        step, waited = engine.state.iteration, time.monotonic() - self._saved_at
        if step and (step % self.every_steps == 0 if self.every_steps else waited >= self.every_seconds):
            self.save(engine)
            self._saved_at = time.monotonic()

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
