"""The hidden part of an output folder: a record and a picture for each case."""

import json
import logging
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from ..errors import InputError
from ..images.names import RESULTS_MARKER
from ..images.own_masks import RECORD_VERSION, digest_bytes
from ..system.files import check_format_version, write_bytes, write_record
from .case_record import CaseRecord
from .version_one import RecordOfVersionOne

logger = logging.getLogger("dgseg")

_KEY = re.compile("[0-9a-f]{20}")
_JPEG_START, _JPEG_END = b"\xff\xd8", b"\xff\xd9"


class OutputError(InputError):
    """The output folder takes no more files, so the batch cannot go on."""


@contextmanager
def writing_to(path: Path, remedy: str = "Make room, or choose a folder that you may write to") -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise OutputError(
            f"{path} cannot be written: {error.strerror or error}. {remedy}. The same command continues from here."
        ) from None


class State:
    """Whatever is damaged here counts as missing, so that its case is done again."""

    def __init__(self, output_dir: Path) -> None:
        self.path = output_dir / RESULTS_MARKER

    def records(self) -> list[CaseRecord]:
        """Every sound record. The others are cleared away."""
        files = [file for file in sorted(self.path.glob("*.json")) if _KEY.fullmatch(file.stem) and file.is_file()]
        records = {file: _read(file) for file in files}
        if damaged := [file for file, record in records.items() if record is None]:
            logger.warning(
                "%d of the records in %s are damaged. Their cases are done again once you give their scans.",
                *(len(damaged), self.path),
            )
        for file in damaged:
            self.forget(file.stem)
        return [record for record in records.values() if record]

    def stored(self, key: str) -> CaseRecord | None:
        file = self.path / f"{key}.json"
        return _read(file) if file.is_file() else None

    def unused_key(self, case: str, source: str) -> str:
        key = digest_bytes(os.fsencode(f"{case}\n{source}"))
        while os.path.lexists(self.path / f"{key}.json"):
            key = digest_bytes(key.encode())
        return key

    def save(self, record: CaseRecord) -> None:
        with writing_to(self.path):
            write_record(self.path / f"{record.key}.json", record.model_dump(exclude={"key"}), version=RECORD_VERSION)

    def forget(self, key: str) -> None:
        self.drop_picture(key)
        with writing_to(self.path):
            (self.path / f"{key}.json").unlink(missing_ok=True)

    def picture(self, key: str) -> bytes:
        """A whole JPEG file, or nothing."""
        try:
            content = (self.path / f"{key}.jpg").read_bytes()
        except OSError:
            return b""
        return content if content.startswith(_JPEG_START) and content.endswith(_JPEG_END) else b""

    def save_picture(self, key: str, content: bytes) -> None:
        with writing_to(self.path):
            write_bytes(self.path / f"{key}.jpg", content)

    def drop_picture(self, key: str) -> None:
        with writing_to(self.path):
            (self.path / f"{key}.jpg").unlink(missing_ok=True)


def _read(file: Path) -> CaseRecord | None:
    """None if it is damaged. One that is only closed to this user, or is of a later release, must not be replaced."""
    fields = None
    with writing_to(file, "Get permission to use it, or choose another folder"), suppress(ValueError):
        fields = json.loads(file.read_bytes())
    version = fields.pop("format_version", None) if isinstance(fields, dict) else None
    if not isinstance(fields, dict) or not isinstance(version, int) or version < 1:
        return None
    check_format_version(version, RECORD_VERSION, file)
    try:
        if version == 1:
            return RecordOfVersionOne.read(fields, file).migrated(file.stem)
        return CaseRecord.read({**fields, "key": file.stem}, file)
    except InputError:
        return None
