"""The output folder of a batch: what is done, and what may be replaced."""

import hashlib
import os
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from pathlib import Path

from ..errors import InputError
from ..images.names import RESULTS_MARKER
from ..system.files import digest_files, read_record, write_bytes, write_csv, write_record
from .discovery import Input

TABLE_FILE, REPORT_FILE = "cases.csv", "report.html"


@dataclass
class Result:
    """One row of `cases.csv`, and what is needed to know whether it is still current.

    Attributes:
        status: "ok", "review", "failed" or "skipped"; "writing" while its files are being written.
        signature: covers the input's content, the model and the requested outputs.
        outputs: each file written, relative to the folder, with the digests that it may have.
    """

    case: str
    source: str
    status: str
    message: str = ""
    confidence: float | None = None
    measurements: dict[str, float] = field(default_factory=dict)
    model: str = ""
    content: str = ""
    signature: str = ""
    outputs: dict[str, list[str]] = field(default_factory=dict)


class ResultsFolder:
    """Keeps a record and a picture per case in a hidden subfolder. It replaces only files that it wrote."""

    def __init__(self, path: Path) -> None:
        self.path, self.state = path, path / RESULTS_MARKER
        if path.exists() and not path.is_dir():
            raise InputError(f"{path} is a file; the output must be a folder.")
        for name in (TABLE_FILE, REPORT_FILE):
            if (path / name).exists() and not self.state.is_dir():
                raise InputError(f"{path / name} was not written by dgseg and would be lost. Choose another folder.")

    def refuse_taken_names(self, inputs: list[Input]) -> None:
        """`a/t2.nii` and later `b/t2.nii` are two patients, not one changed scan."""
        for item in inputs:
            earlier = self.earlier(item.name)
            if not earlier or not earlier.outputs or os.path.realpath(earlier.source) == os.path.realpath(item.path):
                continue
            if item.content() != earlier.content:
                raise InputError(
                    f"{self.path} holds the result of {earlier.source} under the name that {item.path} would "
                    "take. Choose another output folder, or give both in one command."
                )

    def earlier(self, case: str) -> Result | None:
        record = self._file(case, ".json")
        return Result(**read_record(record)) if record.exists() else None

    def current(self, case: str, signature: str) -> Result | None:
        earlier = self.earlier(case)
        return earlier if earlier and earlier.signature == signature and self._is_whole(earlier) else None

    def store(self, result: Result, files: Mapping[str, bytes], picture: bytes) -> None:
        """Write a case's files and drop its stale ones. The record comes first and last, so a kill loses nothing."""
        ours = self._unedited_outputs(result.case)
        for name in files.keys() - ours.keys():
            if os.path.lexists(self.path / name):
                raise InputError(f"{self.path / name} was edited, or not written for this case; move it away first")
        result.outputs = {name: [_digest(content)] for name, content in files.items()}
        either = {name: ours.get(name, []) + result.outputs.get(name, []) for name in {*ours, *files}}
        write_record(self._file(result.case, ".json"), {**asdict(result), "status": "writing", "outputs": either})
        for name in ours.keys() - files.keys():
            (self.path / name).unlink()
        for name, content in files.items():
            write_bytes(self.path / name, content)
        write_bytes(self._file(result.case, ".jpg"), picture)
        write_record(self._file(result.case, ".json"), asdict(result))

    def drop_if_stale(self, failed: Result) -> None:
        """A mask of other content, or by another model, must not pass for this input's."""
        earlier = self.earlier(failed.case)
        if not (earlier and failed.content):
            return
        if failed.content != earlier.content or failed.model not in ("", earlier.model):
            self.store(failed, {}, b"")

    def picture(self, case: str) -> bytes:
        file = self._file(case, ".jpg")
        return file.read_bytes() if file.exists() else b""

    def with_earlier_results(self, results: list[Result]) -> list[Result]:
        """These results, and those of earlier commands whose masks are still there."""
        stored = (Result(**read_record(file)) for file in self.state.glob("*.json"))
        listed = {result.case: result for result in stored if self._is_whole(result)}
        # What this command's model skips, another's may have segmented.
        listed |= {new.case: new for new in results if new.status != "skipped" or new.case not in listed}
        return [listed[case] for case in sorted(listed)]

    def write_table(self, results: list[Result]) -> None:
        """A table that someone has added notes to is moved aside first."""
        measured = dict.fromkeys(name for result in results for name in result.measurements)
        columns = ["case", "status", "confidence", *measured, "message", "model"]
        table, last_written = self.path / TABLE_FILE, self.state / "table.digest"
        if table.exists() and last_written.exists() and (found := digest_files([table])) != last_written.read_text():
            table.replace(table.with_name(f"cases.edited-{found[:8]}.csv"))
        write_csv(table, columns, ({**vars(result), **result.measurements} for result in results))
        write_bytes(last_written, digest_files([table]).encode())

    def _is_whole(self, result: Result) -> bool:
        return result.status in ("ok", "review") and all((self.path / name).exists() for name in result.outputs)

    def _unedited_outputs(self, case: str) -> dict[str, list[str]]:
        earlier = self.earlier(case)
        present = {
            name: known for name, known in (earlier.outputs if earlier else {}).items() if (self.path / name).is_file()
        }
        return {name: known for name, known in present.items() if _digest((self.path / name).read_bytes()) in known}

    def _file(self, case: str, suffix: str) -> Path:
        return self.state / (_digest(os.fsencode(case)) + suffix)


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:20]
