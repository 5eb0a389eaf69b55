"""A run's folder: whose it is, and what it holds in the end."""

import logging
from collections import Counter
from collections.abc import Mapping
from contextlib import ExitStack
from importlib import metadata
from pathlib import Path

import torch

from ..data.cases import Case
from ..data.check import check_cases, summarise
from ..data.findings import Finding
from ..data.seen import was_seen
from ..errors import InputError
from ..evaluation.evaluate import score_model
from ..evaluation.summary import METRICS_FILE
from ..model.folder import PLAN_FILE, RUN_MARKER, WEIGHTS_FILE
from ..model.provenance import Provenance
from ..networks.weights import save_weights
from ..planning.explanation import explain
from ..segmenting.ensemble import Ensemble
from ..settings.generated import write_configs
from ..settings.metadata import describe
from ..system import ranks
from ..system.files import sole_writer
from ..system.hardware import uses_bfloat16
from ..version import __version__
from .run_record import CHECKPOINT_FILE, RunRecord
from .setup import Setup
from .trainer import MethodTrainer
from .typical import typical_appearance, typical_proportions

logger = logging.getLogger("dgseg")
SYNTHETIC_FOLDER, VALIDATION_FOLDER = "synthetic_data", "validation"
# What the lock, the demo and MONAI's MLflow tracking put there before the run claims it.
_EXPECTED_EARLY = (".*", SYNTHETIC_FOLDER, "mlruns*", "config_????????_??????.json")
# Folders of a case or two are likely patients, and "p1" would pass for seen at any hospital.
_SMALLEST_NAMED_SITE = 3


def refuse_foreign_folder(path: Path) -> None:
    if not path.exists() or (path / RUN_MARKER).exists():
        return
    if not path.is_dir() or any(not any(map(entry.match, _EXPECTED_EARLY)) for entry in path.iterdir()):
        raise InputError(f"{path} is not empty and is not a dgseg run. Choose a new output folder.")


class RunFolder:
    """The "test" cases are read for the data check and for scoring the finished model; the trainer never gets them."""

    def __init__(self, setup: Setup, device: torch.device) -> None:
        self.setup, self.device, self.task = setup, device, setup.plan.task
        entries = setup.entries
        self.path, self._holdout = Path(entries["output_dir"]).expanduser(), entries["split"].holdout
        refuse_foreign_folder(self.path)
        items = {
            "train": entries["train::dataset::data"],
            "validation": entries["validate::dataset::data"],
            "test": entries["split"].test,
        }
        self.cases = {role: [Case.from_item(item) for item in listed] for role, listed in items.items()}
        if not self.cases["train"]:
            raise InputError("Give the training data with --dataset_dir.")

    def claim(self, lock: ExitStack) -> bool:
        """Check the data, and make the folder this run's for as long as `lock` is held. True if it is finished."""
        checked = check_cases([case for cases in self.cases.values() for case in cases], self.task)
        logger.info(summarise(checked, self.task))
        if self.setup.start:
            logger.info("Fine-tuning the %s model, for the %s task.", self.setup.start.plan.task.name, self.task.name)
        logger.info(explain(self.setup.plan))
        findings = {finding.case: finding for finding in checked}
        self._provenance, record = self._trained_on(findings), self._record(findings)
        lock.enter_context(sole_writer(self.path))
        refuse_foreign_folder(self.path)
        earlier = RunRecord.begun_in(self.path)
        if earlier is None:
            record.write(self.path)
            return False
        self._refuse_another_run(earlier, record)
        if earlier.finished:
            (self.path / CHECKPOINT_FILE).unlink(missing_ok=True)
            logger.info("%s is already trained.", self.path)
        return earlier.finished

    def store(self, trainer: MethodTrainer) -> None:
        """The plan comes last of the model's files: a folder that has it holds a whole model."""
        dataset, plan = trainer.loader.dataset, self.setup.plan
        plan = plan.with_parts({"review": {"proportion": typical_proportions(dataset)}})
        self._provenance.appearance = typical_appearance(trainer.network, dataset)
        save_weights(trainer.network.state_dict(), self.path / WEIGHTS_FILE)
        self._provenance.write_beside(self.path / WEIGHTS_FILE)
        write_configs(self.path, plan, self.setup.stored_config(), describe(self.task), ".yaml")
        plan.save(self.path / PLAN_FILE)
        RunRecord.of(self.path).write(self.path, finished=True)
        (self.path / CHECKPOINT_FILE).unlink(missing_ok=True)
        logger.info("The trained model is in %s.", self.path)

    def score(self) -> None:
        """Score each part that was kept out of training, as `dgseg evaluate` would."""
        for role, folder in (("validation", self.path / VALIDATION_FOLDER), ("test", self.path)):
            if not self.cases[role]:
                continue
            logger.info("\nScores of the %s cases:", role)
            if (folder / METRICS_FILE).exists():
                logger.info((folder / METRICS_FILE).with_suffix(".md").read_text("utf-8"))
            else:
                score_model(Ensemble.load(self.path.absolute(), str(self.device)), self.cases[role], folder)

    def _refuse_another_run(self, earlier: RunRecord, now: RunRecord) -> None:
        changed = earlier.changed_settings(now.settings)
        # Scoring cases that were passed over before changes no weight.
        if any(cases != now.split[role] for role, cases in earlier.split.items() if cases or role != "test"):
            changed.append("the data")
        if changed:
            raise InputError(
                f"{self.path} holds a different run, which differs in: {', '.join(changed)}. "
                "Repeat its command to continue it, or choose another output folder."
            )

    def _trained_on(self, findings: Mapping[Case, Finding]) -> Provenance:
        start = self.setup.start
        inherited = Provenance(self.task.name) if start is None else start.provenance
        for finding in (findings[case] for case in self.cases["test"] if self._holdout):
            if was_seen(inherited, finding.case.site, finding.fingerprint, finding.likeness):
                raise InputError(
                    f"The model to start from was trained on {finding.case.site} or on scans from it, so that site "
                    "cannot be held out. Start from a model that never saw it, or leave out --holdout."
                )
        sizes = Counter(case.site for case in self.cases["train"] + self.cases["validation"])
        sites = [site for site, size in sizes.items() if size >= _SMALLEST_NAMED_SITE]
        trained = [findings[case] for case in self.cases["train"]]
        fingerprints, likenesses = [one.fingerprint for one in trained], [one.likeness for one in trained]
        return inherited.extended(self.task.name, sites, fingerprints, likenesses)

    def _record(self, findings: Mapping[Case, Finding]) -> RunRecord:
        split = {
            role: [{"site": case.site, "case": case.name, "content": findings[case].content} for case in cases]
            for role, cases in self.cases.items()
        }
        versions = {
            "dgseg": __version__,
            **{name: metadata.version(name) for name in ("monai", "torch", "numpy", "nibabel")},
            "precision": "bf16" if uses_bfloat16(self.device, self.setup.plan.precision) else "float32",
        }
        return RunRecord(
            plan=self.setup.plan,
            settings={**self.setup.settings(), "processes": ranks.count()},
            split=split,
            versions=versions,
        )
