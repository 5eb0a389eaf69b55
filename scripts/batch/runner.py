"""Segmenting many images, each failing alone."""

import logging
import sys
from collections import Counter
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tqdm import tqdm

from ..errors import InputError, NotAScanError, require_extra
from ..images.dicom.series import DicomSeries
from ..segmenting.choice import ModelsByKind
from ..segmenting.ensemble import Ensemble
from ..system import ranks
from ..system.files import sole_writer
from ..version import __version__
from .case_record import CaseRecord, CaseRow, Origin, Status
from .causes import cause_of
from .inputs import Input
from .listings import REPORT_FILE, TABLE_FILE, migrate_listings, refuse_foreign_listings, write_listings
from .named_series import NOT_ASKED_FOR, take_series
from .outputs import write_case
from .placing import PlacedInput, place_inputs
from .state import OutputError, writing_to
from .store import InTheWayError, OutputFolder

logger = logging.getLogger("dgseg")


def run_batch(
    inputs: Sequence[Input],
    output_dir: Path,
    models: ModelsByKind,
    probabilities: bool,
    dicom_seg: bool,
    series: Sequence[str] = (),
) -> list[CaseRow]:
    """Write masks, uncertainty maps, `cases.csv` and `report.html`; a repeat does only what is missing or changed.

    Args:
        series: the DICOM series to take, by number, description, UID or case name; the others are skipped.

    Returns the rows of these inputs. Once all is written, raises `InputError` if one failed or all were skipped.
    """
    if dicom_seg:
        require_extra("DICOM SEG", "highdicom", "dicom-seg")
    inputs = take_series(inputs, [str(name) for name in series])
    folder = OutputFolder(output_dir)
    with ExitStack() as held:
        placed = ranks.on_first(lambda: _open(folder, inputs, held))
        # Under torchrun, each rank takes every n-th input.
        batch = _Batch(folder, models, probabilities, dicom_seg)
        batch.run(placed[ranks.rank() :: ranks.count()])
        shares = ranks.gather((batch.rows, batch.stop))
        if stops := [stop for _, stop in shares if stop]:
            raise stops[0]
        listed = ranks.on_first(lambda: write_listings(folder))
    rows = sorted((row for share, _ in shares for row in share), key=lambda row: row.case)
    _conclude(rows, listed, output_dir)
    return rows


def _open(folder: OutputFolder, inputs: Sequence[Input], held: ExitStack) -> list[PlacedInput]:
    with writing_to(folder.path):
        if folder.path.exists() and not folder.path.is_dir():
            raise InputError(f"{folder.path} is a file; the output must be a folder.")
        refuse_foreign_listings(folder)
        held.enter_context(sole_writer(folder.state.path))
    migrate_listings(folder)
    return place_inputs(inputs, folder)


class _PassedOverError(NotAScanError):
    """This command is not for the input, which says nothing about the input itself."""


@dataclass
class _Job:
    """A case on its way. It ends with a row, or with the error that stopped it."""

    item: Input
    record: CaseRecord
    content: str = ""
    origin: Origin | None = None
    model: Ensemble | None = None
    data: Any = None
    error: Exception | None = None


class _Batch:
    """While the network runs on one case, a second thread writes the case before and reads the case after.

    Attributes:
        rows: of the cases that are done.
        stop: why the output folder took no more.
    """

    def __init__(self, folder: OutputFolder, models: ModelsByKind, probabilities: bool, dicom_seg: bool) -> None:
        self._folder, self._models = folder, models
        self._options = {"probabilities": probabilities, "dicom_seg": dicom_seg}
        self.rows: list[CaseRow] = []
        self.stop: OutputError | None = None

    def run(self, share: list[PlacedInput]) -> None:
        self._progress = tqdm(desc="Segmenting", total=len(share), unit="case", mininterval=1, disable=ranks.rank() > 0)
        with self._progress, ThreadPoolExecutor(1) as files:
            reads = (files.submit(self._read, placed) for placed in share)
            read, writes = next(reads, None), []
            while read and not self.stop:
                job, read = read.result(), next(reads, None)
                self._infer(job)
                writes.append(files.submit(self._write, job))
        for write in writes:
            write.result()

    def _read(self, placed: PlacedInput) -> _Job:
        job = _Job(placed.item, placed.record)
        try:
            if job.item.fault:
                raise InputError(job.item.fault)
            # Even a case that is skipped now must lose the mask of another scan that lay in its place.
            job.content = job.item.content() if job.record.outputs else ""
            model = self._model_for(job.item)
            job.content = job.content or job.item.content()
            job.origin = Origin(content=job.content, model=model.digest, release=__version__, **self._options)
            if not self._folder.is_current(job.record, job.origin):
                job.model, job.data = model, model.prepare(job.item.source)
        except Exception as error:
            job.error = error
        return job

    def _model_for(self, item: Input) -> Ensemble:
        if item.skip:
            raise (_PassedOverError if item.skip == NOT_ASKED_FOR else NotAScanError)(item.skip)
        series = item.source if isinstance(item.source, DicomSeries) else None
        if series and not series.is_image:
            raise NotAScanError(f"it is {series.reason_to_skip(axial_t2=False)}")
        try:
            model = self._models.for_kind(item.kind)
        except NotAScanError as error:
            raise _PassedOverError(str(error)) from None
        if series and not item.is_asked_for and (reason := series.reason_to_skip(model.task.axial_t2)):
            raise NotAScanError(f"it is {reason}; to segment it anyway, name it with --series")
        return model

    def _infer(self, job: _Job) -> None:
        if job.model:
            try:
                job.data = job.model.infer(job.data)
            except Exception as error:
                job.error, job.data = error, None

    def _write(self, job: _Job) -> None:
        if self.stop:
            return
        try:
            row = self._store(job)
        except OutputError as error:
            self.stop = error
            return
        if row.status == "failed":
            self._progress.write(f"failed: {row.case}: {row.message}", file=sys.stderr)
        self.rows.append(row)
        self._progress.update()

    def _store(self, job: _Job) -> CaseRow:
        if job.error:
            return self._give_up(job, job.error)
        if not (job.model and job.origin):
            return job.record.row
        try:
            return write_case(job.item, job.model.finish(job.data), job.origin, job.record, self._folder)
        except OutputError:
            raise
        except Exception as error:
            return self._give_up(job, error)

    def _give_up(self, job: _Job, error: Exception) -> CaseRow:
        status: Status = "skipped" if isinstance(error, NotAScanError) else "failed"
        model = job.origin.model if job.origin else ""
        row = CaseRow(case=job.item.name, status=status, message=cause_of(error, job.item), model=model)
        # Some of its files may have been written by now.
        stored = self._folder.state.stored(job.record.key)
        record = stored or job.record
        is_other_scan = bool(job.content and record.content) and job.content != record.content
        # What this command skips, an earlier one may have segmented or failed on.
        is_settled = record.row.is_segmented or (record.row.status == "failed" and isinstance(error, _PassedOverError))
        if status == "skipped" and stored and is_settled and not is_other_scan:
            return row
        # A mask of other content, or by another model, must not pass for this input's.
        is_other_model = bool(model) and (record.origin is None or record.origin.model != model)
        is_stale = is_other_scan or (is_other_model and not isinstance(error, InTheWayError))
        self._folder.store_row(record, row, job.content or record.content, drop_files=is_stale and bool(record.outputs))
        return row


def _conclude(rows: list[CaseRow], listed: list[CaseRow], output_dir: Path) -> None:
    where = f"See {output_dir / REPORT_FILE} and {TABLE_FILE}."
    own_statuses = {row.case: row.status for row in rows}
    summary = f"{_count(listed)}."
    if earlier := [row for row in listed if row.status != own_statuses.get(row.case)]:
        summary = f"{_count(listed)}, counting {len(earlier)} from earlier commands."
    if failed_before := [row.case for row in earlier if row.status == "failed"]:
        summary += f" Not mended yet: {failed_before[0]}{', and more' if len(failed_before) > 1 else ''}."
    if rows and all(row.status == "skipped" for row in rows):
        raise InputError(f"Nothing was segmented. {rows[0].case}: {rows[0].message}. {summary} {where}")
    if any(row.status == "failed" for row in rows):
        raise InputError(f"{summary} {where}")
    logger.info("%s %s", summary, where)


def _count(rows: list[CaseRow]) -> str:
    counts = Counter(row.status for row in rows)
    return f"{counts['ok']} ok, {counts['review']} to review, {counts['failed']} failed, {counts['skipped']} skipped"
