"""The masks and maps in an output folder: which are current, and which may be replaced."""

import errno
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

from ..errors import InputError
from ..images.own_masks import digest_bytes, has_matching_stamp, stamp_mask
from ..system.files import write_bytes
from .case_record import CaseRecord, CaseRow, Origin, unfinished
from .state import State, writing_to

# These would stop every other case too.
_FOLDER_WIDE_ERRORS = (errno.ENOSPC, errno.EDQUOT, errno.EROFS)


class InTheWayError(InputError):
    """An output cannot take its place. Nothing is wrong with the case's other files."""


class OutputFolder:
    """Replaces only files that dgseg wrote and nobody has edited.

    A record names a file before the file appears, and until it is gone, so a kill at any moment loses nothing.
    """

    def __init__(self, path: Path) -> None:
        self.path, self.state = path, State(path)

    def has_files(self, record: CaseRecord) -> bool:
        return any(map(self._holds, record.outputs))

    def is_whole(self, record: CaseRecord) -> bool:
        return bool(record.outputs) and all(map(self._holds, record.outputs))

    def is_current(self, record: CaseRecord, origin: Origin) -> bool:
        is_done = record.row.is_segmented and record.origin == origin
        return is_done and self.is_whole(record) and bool(self.state.picture(record.key))

    def users_files(self, record: CaseRecord, files: Mapping[str, bytes]) -> list[str]:
        """Which of these names hold something that a person wrote or edited."""
        return [name for name in files if self._holds(name) and not self._may_replace(record, name, files[name])]

    def holds_unchanged(self, name: str, content: bytes) -> bool:
        """Whether the file has this content, with its stamp or, as release 0.1.0 wrote it, without."""
        found = self._content(name)
        return bool(found) and content in (found, stamp_mask(found))

    def store(self, before: CaseRecord, after: CaseRecord, files: Mapping[str, bytes], picture: bytes) -> None:
        """Write a case's files, and drop the stale ones. An output of `after` that is not in `files` stays as it is."""
        names = {**before.outputs, **after.outputs}
        either = {name: before.outputs.get(name, []) + after.outputs.get(name, []) for name in names}
        # Until all is written, the files are of mixed origin, unless they go with a correction that stays.
        origin = after.origin if after.outputs.keys() - files.keys() else None
        self.state.save(after.changed(row=unfinished(after.row.case), origin=origin, outputs=either))
        for name, content in files.items():
            with self._changing(name):
                write_bytes(self.path / name, content)
        self._drop(before, before.outputs.keys() - after.outputs.keys())
        self.state.save_picture(after.key, picture)
        self.state.save(after)

    def store_row(self, record: CaseRecord, row: CaseRow, content: str, drop_files: bool) -> None:
        """Record a case that got no mask this time."""
        if drop_files:
            self.state.save(record.changed(row=row))
            # A stale file that cannot be removed stays on the record, beside a row that says why there is no mask.
            with suppress(InputError):
                self._drop(record, set(record.outputs))
            self.state.drop_picture(record.key)
            left = {name: digests for name, digests in record.outputs.items() if self._holds(name)}
            record = record.changed(outputs=left, origin=record.origin if left else None)
        self.state.save(record.changed(row=row, content=content))

    def can_move(self, record: CaseRecord, stem: str) -> bool:
        """Whether its files can take another stem. A file that someone has worked on stays where they left it."""
        if not (record.row.is_segmented and self.is_whole(record)):
            return False
        are_free = not any(os.path.lexists(self.path / name) for name in _renamed(record, stem).values())
        return are_free and all(self._is_unedited(record, name) for name in record.outputs)

    def move(self, record: CaseRecord, stem: str) -> CaseRecord:
        renamed = _renamed(record, stem)
        moved = record.changed(stem=stem, outputs={renamed[name]: record.outputs[name] for name in renamed})
        self.state.save(moved.changed(row=unfinished(record.row.case), outputs=record.outputs | moved.outputs))
        for old, new in renamed.items():
            with writing_to(self.path / new):
                (self.path / new).parent.mkdir(parents=True, exist_ok=True)
                (self.path / old).rename(self.path / new)
        self.state.save(moved)
        return moved

    def _holds(self, name: str) -> bool:
        """An empty file, which a crash can leave, is nobody's work."""
        path = self.path / name
        return os.path.lexists(path) and not (os.path.isfile(path) and os.path.getsize(path) == 0)

    def _content(self, name: str) -> bytes:
        try:
            return (self.path / name).read_bytes()
        except OSError:
            return b""

    def _is_unedited(self, record: CaseRecord, name: str) -> bool:
        return digest_bytes(self._content(name)) in record.outputs[name]

    def _may_replace(self, record: CaseRecord, name: str, content: bytes) -> bool:
        if name in record.outputs:
            return self._is_unedited(record, name) or self.holds_unchanged(name, content)
        return has_matching_stamp(self.path / name) or self.holds_unchanged(name, content)

    def _drop(self, record: CaseRecord, names: set[str]) -> None:
        for name in sorted(names):
            if self._is_unedited(record, name):
                with self._changing(name):
                    (self.path / name).unlink()

    @contextmanager
    def _changing(self, name: str) -> Iterator[None]:
        """A file that is open in a viewer, or whose name is too long, fails only its own case."""
        with writing_to(self.path / name):
            try:
                yield
            except OSError as error:
                if error.errno in _FOLDER_WIDE_ERRORS:
                    raise
                raise InTheWayError(
                    f"{self.path / name} cannot be written: {error.strerror}; close it if it is open, "
                    "or choose another output folder"
                ) from None


def _renamed(record: CaseRecord, stem: str) -> dict[str, str]:
    return {name: stem + name.removeprefix(record.stem) for name in record.outputs}
