"""Writing that a kill cannot leave half done, and the project's versioned JSON records."""

import csv
import hashlib
import io
import json
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

from filelock import FileLock, Timeout

from ..errors import InputError

StrPath = str | os.PathLike[str]


@contextmanager
def atomic_write(path: Path) -> Iterator[IO[bytes]]:
    """Yield a file that takes the name `path` only once it is whole."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.partial")
    try:
        with partial.open("wb") as stream:
            yield stream
            stream.flush()
            os.fsync(stream.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def as_paths(given: StrPath | Sequence[StrPath]) -> list[StrPath]:
    """One path or several, as a list."""
    return [given] if isinstance(given, (str, os.PathLike)) else list(given)


def write_bytes(path: Path, content: bytes) -> None:
    with atomic_write(path) as stream:
        stream.write(content)


def write_json(path: Path, content: Any, indent: int | None = 4) -> None:
    write_bytes(path, (json.dumps(content, indent=indent, default=str) + "\n").encode())


def write_record(path: Path, fields: Mapping[str, Any], indent: int | None = 4, version: int = 1) -> None:
    """Each stored format counts its own versions; docs/architecture.md lists them."""
    write_json(path, {"format_version": version, **fields}, indent)


def read_record(path: Path, newest: int = 1, keep_version: bool = False) -> dict[str, Any]:
    """The fields of a record of any version up to `newest`. A caller that migrates asks to keep the version."""
    try:
        record = json.loads(path.read_bytes())
    except (OSError, ValueError) as error:
        raise InputError(f"{path} cannot be read: {error}") from error
    check_format_version(record.get("format_version") if isinstance(record, dict) else None, newest, path)
    return {key: value for key, value in record.items() if keep_version or key != "format_version"}


def check_format_version(version: object, newest: int, path: Path) -> None:
    if version not in range(1, newest + 1):
        raise InputError(
            f"{path} has format version {version}; this dgseg reads versions up to {newest}. "
            "If a later dgseg wrote it, upgrade."
        )


def write_csv(path: Path, columns: Sequence[str], rows: Iterable[Mapping[str, Any]]) -> None:
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(columns)
    writer.writerows([_cell(row.get(column)) for column in columns] for row in rows)
    write_bytes(path, text.getvalue().encode(errors="backslashreplace"))


def _cell(value: object) -> object:
    if isinstance(value, float):
        return f"{value:.6g}"
    # A spreadsheet would run such text as a formula.
    if isinstance(value, str) and (value.startswith(("\t", "\r")) or value.lstrip().startswith(tuple("=+-@"))):
        return f"'{value}"
    return value


def sha256_of(path: Path) -> str:
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def digest_files(paths: Iterable[Path]) -> str:
    return hashlib.sha256(b"".join(bytes.fromhex(sha256_of(path)) for path in paths)).hexdigest()[:20]


@contextmanager
def sole_writer(folder: Path) -> Iterator[None]:
    """Keep a second process out of `folder`. The system frees the lock of a killed process."""
    folder.mkdir(parents=True, exist_ok=True)
    lock = FileLock(folder / ".lock")
    try:
        lock.acquire(blocking=False)
    except Timeout:
        raise InputError(f"Another dgseg process is writing to {folder}.") from None
    try:
        yield
    finally:
        lock.release()
