"""A run's folder: whose it is, and what it holds in the end."""

import logging
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from importlib import metadata
from pathlib import Path
from typing import Any

from ..data.cases import Case, Item
from ..data.check import Finding, check_cases, summarise
from ..errors import InputError
from ..evaluation.evaluate import score_model
from ..evaluation.summary import METRICS_FILE
from ..model.folder import RUN_MARKER, find_model
from ..model.provenance import Provenance
from ..model.task import Task
from ..segmenting.model import load_segmenter
from ..settings.generated import publish_weights, write_bundle
from ..settings.reading import Config, changed_settings, plain
from ..system import ranks
from ..system.files import StrPath, read_record, sole_writer, write_record
from ..version import __version__
from .appearance import training_appearance
from .options import refuse_foreign_folder
from .trainer import MethodTrainer

logger = logging.getLogger("dgseg")
_SMALLEST_NAMED_SITE = 3


class RunFolder:
    """Checks the data, claims the folder, trains, and leaves a bundle with its held-out scores.

    Args:
        path: must be new, empty, or this very run.
        task: what is segmented.
        cases: the items of "train", "validation" and "test". The last are read for the data check and for
            scoring the finished bundle; the trainer never gets them.
        init: the model that is fine-tuned, if any.
        publish_to: a weights file that the result replaces; MONAI Label's served model.
        score_holdout: false leaves the held-out scores to the caller.
    """

    def __init__(
        self,
        path: StrPath,
        task: Task,
        cases: Mapping[str, Sequence[Item]],
        init: StrPath | None = None,
        publish_to: StrPath | None = None,
        score_holdout: bool = True,
    ) -> None:
        self.path, self.task, self.init, self.publish_to = Path(path), task, init, publish_to
        self.checkpoint, self.score_holdout = self.path / "checkpoint.pt", score_holdout
        self.cases = {role: [Case.from_item(item) for item in items] for role, items in cases.items()}

    def train(self, trainer: MethodTrainer, config: Config) -> None:
        """Under `torchrun` every rank trains, and the first does all else."""
        with ExitStack() as lock:
            finished = ranks.on_first(lambda: self._open(config, lock))
            if not finished:
                trainer.run()
            if ranks.rank() == 0:
                self._close(trainer, config, finished)

    def _open(self, config: Config, lock: ExitStack) -> bool:
        checked = check_cases([case for cases in self.cases.values() for case in cases], self.task)
        logger.info(summarise(checked, self.task))
        findings = {finding.case: finding for finding in checked}
        self._trained_on = self._provenance(findings)
        settings = {**plain(config), "processes": ranks.count()}
        self._record = {"settings": settings, "split": self._split(findings), "versions": _versions()}
        lock.enter_context(sole_writer(self.path))
        return self._claim(self._record)

    def _close(self, trainer: MethodTrainer, config: Config, was_finished: bool) -> None:
        if was_finished:
            logger.info("%s is already trained.", self.path)
        else:
            self._trained_on.appearance = training_appearance(trainer.network, trainer.loader.dataset)
            write_bundle(self.path, config, self.task, trainer.network.state_dict(), self._trained_on)
            write_record(self.path / RUN_MARKER, {**self._record, "finished": True})
            logger.info("The trained bundle is in %s.", self.path)
        self.checkpoint.unlink(missing_ok=True)
        if self.publish_to is not None:
            publish_weights(self.path, Path(self.publish_to))
        if self.cases["test"] and self.score_holdout:
            self._score(str(trainer.state.device))

    def _score(self, device: str) -> None:
        if (self.path / METRICS_FILE).exists():
            logger.info((self.path / METRICS_FILE).with_suffix(".md").read_text("utf-8"))
        else:
            score_model([load_segmenter(self.path.absolute(), device)], self.cases["test"], self.path)

    def _provenance(self, findings: Mapping[Case, Finding]) -> Provenance:
        inherited = Provenance(self.task.name) if self.init is None else Provenance.of(find_model(self.init).weights)
        if seen := [case for case in self.cases["test"] if inherited.has_seen(case.site, findings[case].fingerprint)]:
            raise InputError(
                f"{self.init} was trained on {seen[0].site} or on scans from it, so that site cannot be held out. "
                "Start from a model that never saw it, or leave out --holdout."
            )
        # Folders of a case or two are likely patients, and "p1" would pass for seen at any hospital.
        sizes = Counter(case.site for case in self.cases["train"] + self.cases["validation"])
        sites = [site for site, size in sizes.items() if size >= _SMALLEST_NAMED_SITE]
        return inherited.extended(self.task.name, sites, [findings[case].fingerprint for case in self.cases["train"]])

    def _split(self, findings: Mapping[Case, Finding]) -> dict[str, list[dict[str, str]]]:
        return {
            role: [{"site": case.site, "case": case.name, "content": findings[case].content} for case in cases]
            for role, cases in self.cases.items()
        }

    def _claim(self, record: dict[str, Any]) -> bool:
        """Make the folder this run's; true if the run is already finished."""
        refuse_foreign_folder(self.path)
        marker = self.path / RUN_MARKER
        earlier: dict[str, Any] = read_record(marker) if marker.exists() else {"finished": False}
        # A run that failed before its first checkpoint has nothing to lose.
        if marker.exists() and (earlier["finished"] or self.checkpoint.exists()):
            changed = changed_settings(earlier["settings"], record["settings"])
            changed += ["the data"] * (earlier["split"] != record["split"])
            if changed:
                raise InputError(
                    f"{self.path} holds a different run, which differs in: {', '.join(changed)}. "
                    "Repeat its command to continue it, or choose another output folder."
                )
        else:
            write_record(marker, {**record, "finished": False})
        return bool(earlier["finished"])


def _versions() -> dict[str, str]:
    return {"dgseg": __version__, **{name: metadata.version(name) for name in ("monai", "torch", "numpy", "nibabel")}}
