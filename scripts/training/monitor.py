"""Showing how a run goes: progress bar, TensorBoard log and loss plot."""

import sys
from pathlib import Path

import numpy as np
from ignite.engine import Engine, Events
from matplotlib.figure import Figure
from torch.utils.tensorboard import SummaryWriter
from tqdm import tqdm

from ..system import ranks
from ..system.files import StrPath, atomic_write
from .history import History, Row
from .trainer import MethodTrainer

VALIDATION_DICE = "validation_dice"


class ProgressMonitor:
    """Writes `tensorboard/` and `loss.png` to `output_dir`, and draws a progress bar."""

    _PLOT_EVERY_STEPS = 250
    _LOG_FILE_SECONDS = 30

    def __init__(self, output_dir: StrPath, history: History, validator: Engine | None = None) -> None:
        self.output_dir, self.history, self.validator = Path(output_dir).expanduser(), history, validator

    def attach(self, engine: MethodTrainer) -> None:
        if ranks.rank() > 0:
            return
        engine.add_event_handler(Events.STARTED, self._open)
        engine.add_event_handler(Events.ITERATION_COMPLETED(every=self._PLOT_EVERY_STEPS), self._plot)
        engine.add_event_handler(Events.COMPLETED, self._close)
        if self.validator is not None:
            self.validator.add_event_handler(Events.COMPLETED, self._record_validation, engine)

    def _open(self, engine: MethodTrainer) -> None:
        done = engine.state.iteration
        # Steps after the checkpoint were lost to the kill; TensorBoard must forget them too.
        self._writer = SummaryWriter(self.output_dir / "tensorboard", purge_step=done + 1, flush_secs=10)
        interval = 0.2 if sys.stderr.isatty() else self._LOG_FILE_SECONDS
        self._bar = tqdm(
            desc="Training", total=engine.total_steps, initial=done, unit="step", mininterval=interval, maxinterval=60
        )
        self._shown: Row = {}
        self.history.listeners.append(self._show)

    def _record_validation(self, validator: Engine, trainer: Engine) -> None:
        self.history.flush()
        self.history.add({"step": trainer.state.iteration, VALIDATION_DICE: validator.state.metrics[VALIDATION_DICE]})

    def _show(self, row: Row) -> None:
        for name in row.keys() - {"step"}:
            self._writer.add_scalar(name, row[name], row["step"])
        self._shown |= {name: row[name] for name in ("loss", VALIDATION_DICE) if name in row}
        self._bar.set_postfix(self._shown, refresh=False)
        self._bar.update(row["step"] - self._bar.n)

    def _close(self) -> None:
        self.history.flush()
        self._bar.close()
        self._writer.close()
        self._plot()

    def _plot(self) -> None:
        figure = Figure(figsize=(8, 4.5), layout="constrained")
        axes = figure.add_subplot(xlabel="step", ylabel="loss (running mean) and Dice")
        for name in dict.fromkeys(name for row in self.history.rows for name in row if name != "step"):
            steps, values = np.array([(row["step"], row[name]) for row in self.history.rows if name in row]).T
            if name == VALIDATION_DICE:
                axes.plot(steps, values, "o-", label="Dice on validation cases of the source sites")
            else:
                span = len(values) // 50 + 1
                axes.plot(steps[span - 1 :], np.convolve(values, np.ones(span) / span, "valid"), label=name)
        axes.set_ylim(bottom=0)
        axes.grid(alpha=0.3)
        axes.legend()
        with atomic_write(self.output_dir / "loss.png") as stream:
            figure.savefig(stream, format="png", dpi=110)
