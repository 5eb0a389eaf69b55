"""Segmenting many images, each failing alone."""

import logging
import sys
from collections import Counter
from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from pathlib import Path

from tqdm import tqdm

from ..errors import InputError, NotAScanError, require_extra
from ..images.dicom.series import DicomSeries
from ..report.page import write_report
from ..report.picture import draw, encode
from ..segmenting.choice import ModelChoice
from ..segmenting.model import Ensemble, Prepared
from ..system import ranks
from ..system.files import sole_writer
from .discovery import Input
from .outputs import output_files
from .store import REPORT_FILE, TABLE_FILE, Result, ResultsFolder

logger = logging.getLogger("dgseg")


@dataclass
class _Job:
    """A case on its way. It has a model for as long as there is work left to do."""

    item: Input
    result: Result
    model: Ensemble | None = None
    data: list[Prepared] = field(default_factory=list)


def run_batch(
    inputs: Sequence[Input], output_dir: Path, models: ModelChoice, probabilities: bool, dicom_seg: bool
) -> list[Result]:
    """Write masks, uncertainty maps, `cases.csv` and `report.html`; a repeat does only what is missing or changed.

    Returns the rows of these inputs. If one failed, or all were skipped, raises `InputError` once all is written.
    """
    if dicom_seg:
        require_extra("DICOM SEG", "highdicom", "dicom-seg")
    return _Batch(list(inputs), output_dir, models, probabilities, dicom_seg).run()


@dataclass
class _Batch:
    """While the network runs on one case, a second thread writes the case before and reads the case after."""

    inputs: list[Input]
    output_dir: Path
    models: ModelChoice
    probabilities: bool
    dicom_seg: bool

    def run(self) -> list[Result]:
        # Under torchrun, each rank takes every n-th input.
        self._share = self.inputs[ranks.rank() :: ranks.count()]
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
            for position in range(len(self._share)):
                self._segment(position)
            results = [result for share in ranks.gather([done.result() for done in self._written]) for result in share]
            ranks.on_first(lambda: self._list(results))
        self._conclude(results)
        return results

    def _claim(self, held: ExitStack) -> None:
        self._folder.refuse_taken_names(self.inputs)
        held.enter_context(sole_writer(self._folder.state))

    def _list(self, results: list[Result]) -> None:
        listed = self._folder.with_earlier_results(results)
        self._folder.write_table(listed)
        write_report(self.output_dir / REPORT_FILE, listed, self._folder.picture)

    def _segment(self, position: int) -> None:
        job = self._read_ahead.result()
        if position + 1 < len(self._share):
            self._read_ahead = self._files.submit(self._read, self._share[position + 1])
        if job.model is not None:
            try:
                job.data = job.model.infer(job.data)
            except Exception as error:
                _give_up(job, error)
        self._written.append(self._files.submit(self._write, job))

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
