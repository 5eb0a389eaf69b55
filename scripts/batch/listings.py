"""The table and the report, which list every case of an output folder."""

import itertools
import logging
import os
from collections.abc import Callable
from contextlib import suppress
from csv import Error as CsvError
from pathlib import Path

from ..errors import InputError
from ..report.page import write_report
from ..system.files import digest_files, write_bytes, write_csv
from . import version_one
from .case_record import CaseRecord, CaseRow
from .state import writing_to
from .store import OutputFolder

logger = logging.getLogger("dgseg")

TABLE_FILE, REPORT_FILE = "cases.csv", "report.html"
_FILES_MISSING = "some of its files are no longer in the folder; give the scan again to restore them"


def refuse_foreign_listings(folder: OutputFolder) -> None:
    """In a folder that dgseg has never used, a table or a report is the user's, and may be in use under that name."""
    for path in (folder.path / TABLE_FILE, folder.path / REPORT_FILE):
        if os.path.exists(path) and not folder.state.path.is_dir():
            raise InputError(f"{path} was not written by dgseg and would be lost. Choose another folder.")


def write_listings(folder: OutputFolder) -> list[CaseRow]:
    """Write both from the records, and return the rows."""
    records = sorted(folder.state.records(), key=lambda record: record.row.case)
    rows = [_listed_row(record, folder) for record in records]
    _replace(folder, REPORT_FILE, lambda path: _write_page(path, rows, records, folder))
    _replace(folder, TABLE_FILE, lambda path: _write_table(path, rows))
    return rows


def migrate_listings(folder: OutputFolder) -> None:
    """Make records of the rows that a version 1 folder has only in its table, and note what its listings were."""
    table_digest = folder.state.path / version_one.TABLE_DIGEST_FILE
    if not table_digest.is_file():
        return
    records = {record.row.case: record for record in folder.state.records()}
    input_folders = version_one.input_folders(records.values())
    rows: list[CaseRow] = []
    # The table may have been deleted, or replaced by something else.
    with suppress(OSError, CsvError):
        rows.extend(version_one.rows_without_a_mask(folder.path / TABLE_FILE))
    for row in rows:
        key = folder.state.unused_key(row.case, "")
        new = CaseRecord(key=key, row=row, **version_one.locate(row.case, input_folders))
        records[row.case] = records.get(row.case, new).changed(row=row)
    ordered = [records[case] for case in sorted(records)]
    for record in ordered:
        folder.state.save(record)
    with writing_to(folder.state.path):
        # An unedited report is what these rows give.
        draft = _draft(folder, REPORT_FILE)
        _write_page(draft, [record.row for record in ordered], ordered, folder)
        write_bytes(_digest_file(folder, REPORT_FILE), digest_files([draft]).encode())
        draft.unlink()
        table_digest.replace(_digest_file(folder, TABLE_FILE))


def _listed_row(record: CaseRecord, folder: OutputFolder) -> CaseRow:
    is_short_of_files = record.row.is_segmented and not folder.is_whole(record)
    return record.row.with_notes(_FILES_MISSING) if is_short_of_files else record.row


def _write_table(path: Path, rows: list[CaseRow]) -> None:
    measured = dict.fromkeys(name for row in rows for name in row.measurements)
    columns = ["case", "status", "confidence", *measured, "message", "model"]
    write_csv(path, columns, ({**dict(row), **row.measurements} for row in rows))


def _write_page(path: Path, rows: list[CaseRow], records: list[CaseRecord], folder: OutputFolder) -> None:
    keys = {record.row.case: record.key for record in records}
    write_report(path, rows, lambda case: folder.state.picture(keys[case]))


def _replace(folder: OutputFolder, name: str, write: Callable[[Path], None]) -> None:
    """A file of this name that dgseg did not write as it stands is moved aside first."""
    path, draft, digest_file = folder.path / name, _draft(folder, name), _digest_file(folder, name)
    with writing_to(path):
        write(draft)
        new = digest_files([draft])
    remedy = "Close it if it is open in Excel or another program; the masks are written"
    with writing_to(path, remedy):
        found = digest_files([path]) if path.exists() else ""
        own = digest_file.read_bytes().split() if digest_file.is_file() else []
        if found and found != new and found.encode() not in own:
            _move_aside(path, found)
            found = ""
    with writing_to(folder.state.path):
        # Both are noted, as a kill can come before or after the next step.
        write_bytes(digest_file, f"{found} {new}".encode())
    with writing_to(path, remedy):
        if found == new:
            draft.unlink()
        else:
            draft.replace(path)


def _move_aside(path: Path, digest: str) -> None:
    endings = itertools.chain([""], (f"-{number}" for number in itertools.count(2)))
    candidates = (path.with_name(f"{path.stem}.edited-{digest[:8]}{ending}{path.suffix}") for ending in endings)
    aside = next(candidate for candidate in candidates if not os.path.lexists(candidate))
    path.rename(aside)
    logger.warning("%s was edited, or is not dgseg's. It is kept as %s.", path, aside.name)


def _draft(folder: OutputFolder, name: str) -> Path:
    return folder.state.path / f"{name}.draft"


def _digest_file(folder: OutputFolder, name: str) -> Path:
    return folder.state.path / f"{name}.digest"
