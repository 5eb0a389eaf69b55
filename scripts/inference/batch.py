"""Segmenting many images, each failing alone."""

import logging
import sys
from collections import Counter
from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from monai.data.dataset import Dataset
from monai.engines.evaluator import SupervisedEvaluator
from tqdm import tqdm

from .. import ranks
from ..bundles.config import Config
from ..errors import InputError, NotAScanError, require_extra
from ..files import StrPath, sole_writer
from ..hardware import reuse_freed_memory
from ..images.dicom import DicomSeries
from .discovery import Input
from .models import ModelChoice
from .outputs import output_files
from .picture import draw, encode
from .report import write_report
from .results import REPORT_FILE, TABLE_FILE, Result, ResultsFolder
from .segmenter import Ensemble, Prepared, Segmenter

logger = logging.getLogger("dgseg")


@dataclass
class _Job:
    """A case on its way. It has a model for as long as there is work left to do."""

    item: Input
    result: Result
    model: Ensemble | None = None
    data: list[Prepared] = field(default_factory=list)


class BatchInference(SupervisedEvaluator):
    """Writes masks, uncertainty maps, `cases.csv` and `report.html`; a repeat does only what is missing or changed.

    While the network runs on one case, a second thread writes the case before and reads the case after.

    Args:
        dataset: the inputs, from `find_inputs`.
        segmenter: the bundle's own model.
        config: the settings that it was built from; a result is done again when they change.
        model: a model's name or folder to use instead, or several for an ensemble.
        probabilities: also write each structure's probability.
        dicom_seg: also write a DICOM SEG for each DICOM series.
    """

    def __init__(
        self,
        dataset: Dataset,
        output_dir: StrPath,
        segmenter: Segmenter,
        config: Config,
        model: StrPath | Sequence[StrPath] | None = None,
        probabilities: bool = False,
        dicom_seg: bool = False,
        val_handlers: Sequence[Any] = (),
    ) -> None:
        self.inputs: list[Input] = [
            item if hasattr(item, "source") else Input(Path(item["image"]).name, Path(item["image"]).absolute())
            for item in dataset.data
        ]
        # Under torchrun, each rank takes every n-th input.
        self._share = self.inputs[ranks.rank() :: ranks.count()]
        positions = range(len(self._share))
        super().__init__(segmenter.device, positions, segmenter.network, val_handlers=val_handlers, decollate=False)  # type: ignore[arg-type]
        self.output_dir, self.models = Path(output_dir).expanduser(), ModelChoice(segmenter, model, config)
        self.probabilities, self.dicom_seg = probabilities, dicom_seg
        if dicom_seg:
            require_extra("DICOM SEG", "highdicom", "dicom-seg")

    def run(self, global_epoch: int = 1) -> None:  # type: ignore[override]
        if not self.inputs:
            raise InputError("Give the folder of images with --dataset_dir.")
        reuse_freed_memory(2**24)
        self._folder = ResultsFolder(self.output_dir)
        self._written: list[Future[Result]] = []
        with ExitStack() as held:
            ranks.on_first(lambda: self._claim(held))
            self._progress = held.enter_context(
                tqdm(desc="Segmenting", total=len(self._share), unit="case", mininterval=1, disable=ranks.rank() > 0)
            )
            self._files = held.enter_context(ThreadPoolExecutor(1))
            if self._share:
                self._read_ahead = self._files.submit(self._read, self._share[0])
                super().run(global_epoch)
            results = [result for share in ranks.gather([done.result() for done in self._written]) for result in share]
            ranks.on_first(lambda: self._list(results))
        self._conclude(results)

    def _claim(self, held: ExitStack) -> None:
        self._folder.refuse_taken_names(self.inputs)
        held.enter_context(sole_writer(self._folder.state))

    def _list(self, results: list[Result]) -> None:
        listed = self._folder.with_earlier_results(results)
        self._folder.write_table(listed)
        write_report(self._folder, listed)

    def _iteration(self, engine: Any, batchdata: Any) -> dict[str, Any]:
        job = self._read_ahead.result()
        if batchdata + 1 < len(self._share):
            self._read_ahead = self._files.submit(self._read, self._share[batchdata + 1])
        if job.model is not None:
            try:
                job.data = job.model.infer(job.data)
            except Exception as error:
                _give_up(job, error)
        self._written.append(self._files.submit(self._write, job))
        return {}

    def _read(self, item: Input) -> _Job:
        job = _Job(item, Result(item.name, str(item.path), "failed"))
        try:
            if item.fault or item.skip:
                raise InputError(item.fault) if item.fault else NotAScanError(item.skip)
            model = self.models.for_kind(item.kind)
            if isinstance(item.source, DicomSeries) and (reason := item.source.reason_to_skip(model.task.axial_t2)):
                if self._folder.earlier(item.name):  # its mask may be of a series that lay here before
                    job.result.content = item.content()
                raise NotAScanError(f"it is {reason}")
            content = item.content()
            signature = f"{content}-{model.digest}-{self.probabilities:d}{self.dicom_seg:d}"
            if current := self._folder.current(item.name, signature):
                return _Job(item, current)
            job.result = replace(job.result, content=content, signature=signature, model=model.digest)
            job.model, job.data = model, model.prepare(item.source)
        except Exception as error:
            _give_up(job, error)
        return job

    def _write(self, job: _Job) -> Result:
        if job.model is not None:
            try:
                found = job.model.finish(job.data)
                reasons = found.review_reasons
                result = replace(
                    job.result,
                    status="review" if reasons else "ok",
                    message="; ".join(reasons),
                    confidence=found.confidence,
                    measurements=found.measurements,
                )
                files = output_files(job.item, found, self.probabilities, self.dicom_seg)
                self._folder.store(result, files, encode(draw(found), "JPEG"))
                job.result = result
            except Exception as error:
                _give_up(job, error)
        if job.result.status == "failed":
            self._progress.write(f"failed: {job.item.name}: {job.result.message}", file=sys.stderr)
        if job.model is None:
            self._folder.drop_if_stale(job.result)
        self._progress.update()
        return job.result

    def _conclude(self, results: list[Result]) -> None:
        counts = Counter(result.status for result in results)
        where = f"See {self.output_dir / REPORT_FILE} and {TABLE_FILE}."
        summary = (
            f"{counts['ok']} ok, {counts['review']} to review, {counts['failed']} failed, {counts['skipped']} skipped."
        )
        if counts["skipped"] == len(results):
            raise InputError(f"Nothing was segmented. {results[0].case}: {results[0].message}. {summary} {where}")
        if counts["failed"]:
            raise InputError(f"{summary} {where}")
        logger.info("%s %s", summary, where)


def _give_up(job: _Job, error: Exception) -> None:
    cause = str(error) if isinstance(error, InputError) else f"{type(error).__name__}: {error}"
    job.result.status = "skipped" if isinstance(error, NotAScanError) else "failed"
    job.result.message = cause.removeprefix(f"{job.item.source}: ")
    job.model, job.data = None, []
