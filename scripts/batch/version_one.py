"""Opening the output folders of release 0.1.0."""

import csv
import os
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any

from ..model.schema import Schema
from .case_record import CaseRecord, CaseRow, Origin, unfinished

# Version 1 kept the digest of its table here, and none of its report.
TABLE_DIGEST_FILE = "table.digest"
_FORMULA_STARTS = ("'=", "'+", "'-", "'@")


class RecordOfVersionOne(Schema):
    """Its signature ends in two digits that stand for `--probabilities` and `--dicom-seg`."""

    case: str
    source: str
    status: str
    message: str
    confidence: float | None
    measurements: dict[str, float]
    model: str
    content: str
    signature: str
    outputs: dict[str, list[str]]

    def migrated(self, key: str) -> CaseRecord:
        shown = {name: getattr(self, name) for name in CaseRow.model_fields}
        row = unfinished(self.case) if self.status == "writing" else CaseRow.read(shown, key)
        options = {"probabilities": self.signature[-2:-1] == "1", "dicom_seg": self.signature[-1:] == "1"}
        origin = Origin(content=self.content, model=self.model, release="", **options)
        fields = {
            "key": key,
            "row": row,
            "source": self.source,
            "is_on_disk": not _is_made_up(self.source),
            "content": self.content,
            "origin": origin if row.is_segmented else None,
            "stem": min(self.outputs, key=len, default="").rpartition("_seg.")[0],
            "outputs": self.outputs,
        }
        return CaseRecord.read(fields, key)


def rows_without_a_mask(table: Path) -> Iterator[CaseRow]:
    """The failed and skipped rows, which version 1 kept only in its table."""
    with table.open(newline="", encoding="utf-8-sig", errors="replace") as stream:
        for line in csv.DictReader(stream, restval=""):
            if line.get("case") and line.get("status") in ("failed", "skipped"):
                case = line["case"][1:] if line["case"].startswith(_FORMULA_STARTS) else line["case"]
                shown = {name: line.get(name, "") for name in ("status", "message", "model")}
                yield CaseRow.read({"case": case, **shown}, table)


def locate(case: str, folders: Collection[str]) -> dict[str, Any]:
    """The fields of a record that say where a row's input lies, if it is in one of these folders."""
    for source in sorted(os.path.realpath(os.path.join(folder, case)) for folder in folders):
        if os.path.exists(os.path.dirname(source) if _is_made_up(source) else source):
            return {"source": source, "is_on_disk": not _is_made_up(source)}
    return {"source": ""}


def _is_made_up(source: str) -> bool:
    return Path(source).name.startswith("series_") and not os.path.lexists(source)


def input_folders(records: Collection[CaseRecord]) -> set[str]:
    """The folders that earlier commands took their inputs from."""
    sources = ((Path(record.source).as_posix(), f"/{record.row.case}") for record in records)
    return {source.removesuffix(name) for source, name in sources if source.endswith(name)}
