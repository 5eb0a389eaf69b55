"""What an output folder remembers of each case."""

import os
from pathlib import PurePosixPath
from typing import Any, Literal

from pydantic import field_validator

from ..model.schema import Schema

Status = Literal["ok", "review", "failed", "skipped"]


class CaseRow(Schema):
    """One row of `cases.csv`."""

    case: str
    status: Status
    message: str = ""
    confidence: float | None = None
    measurements: dict[str, float] = {}
    model: str = ""

    @property
    def is_segmented(self) -> bool:
        return self.status in ("ok", "review")

    def with_notes(self, *notes: str) -> "CaseRow":
        return self.changed(message="; ".join(filter(None, (self.message, *notes))))


class Origin(Schema):
    """What a case's files were made from. While it is the same, so are they.

    Attributes:
        content: a digest of the input.
        model: the model's digest, which only compares within one release.
        release: of dgseg; empty where the record did not say.
    """

    content: str
    model: str
    release: str
    probabilities: bool
    dicom_seg: bool

    def is_same_result(self, other: "Origin") -> bool:
        """Whether corrections to the mask of one still stand for the other. An upgrade does not undo them."""
        return self.content == other.content and (self.model == other.model or self.release != other.release)


class CaseRecord(Schema):
    """A case's row, where its input lies, and the files that were written for it.

    Attributes:
        key: the name of the record's file and of its picture, which stays when the case is renamed.
        source: the input's location; empty if that is not known.
        is_on_disk: false for a made-up source, such as one of several series in a folder.
        content: a digest of the input when it was last read; empty if it was not.
        origin: of the outputs; None if there are none, or a stop left them of mixed origin.
        stem: what the name of each output starts with.
        outputs: each file written, relative to the folder, with the digests that it may have.
    """

    key: str
    row: CaseRow
    source: str
    is_on_disk: bool = True
    content: str = ""
    origin: Origin | None = None
    stem: str = ""
    outputs: dict[str, list[str]] = {}

    @field_validator("outputs")
    @classmethod
    def _stay_in_the_folder(cls, outputs: dict[str, list[str]]) -> dict[str, list[str]]:
        if any(os.path.isabs(name) or os.pardir in PurePosixPath(name).parts for name in outputs):
            raise ValueError("An output lies outside the folder.")
        return outputs

    def with_row(self, **fields: Any) -> "CaseRecord":
        return self.changed(row=self.row.changed(**fields))


def unfinished(case: str) -> CaseRow:
    """The row that stands while a case's files are being written, and so after a stop."""
    return CaseRow(case=case, status="failed", message="dgseg stopped before its files were written; give it again")
