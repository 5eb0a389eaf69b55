"""Finding the record that an earlier command left for a scan, wherever the scan lies now."""

import os
from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path, PurePosixPath

from ..errors import InputError
from .case_record import CaseRecord
from .inputs import Input


class Recognition:
    """Pairs inputs with records, the surest evidence first.

    Attributes:
        paired: the record of each input that has one, by the input's name.
        unpaired: the other records, by key. Those whose folder was seen to move have their new source.
    """

    def __init__(self, inputs: Sequence[Input], records: Sequence[CaseRecord]) -> None:
        self._inputs = inputs
        self._searched = frozenset().union(*{item.searched for item in inputs})
        self._closed = {Path(item.location) for item in inputs if item.fault}
        self._contents: dict[str, str] = {}
        self.paired: dict[str, CaseRecord] = {}
        self.unpaired = {record.key: record for record in records}
        self._pair_by_place()
        self._pair_by_content()
        self._follow_moved_folders()
        self._pair_by_place()
        self._pair_by_name()

    def is_absent(self, record: CaseRecord) -> bool:
        """Whether nothing is where an unpaired record says that its input is."""
        return not record.source or not os.path.lexists(_entry(record)) or self._was_looked_for(record)

    def is_removed(self, record: CaseRecord) -> bool:
        """Whether its input was taken away. If the folder is gone too, that may only be a drive that is unplugged."""
        if not record.source:
            # Its folder is not known, so a new search of the folder that the masks came from must do.
            return bool(self._searched) and any(r.outputs and r.row.case == name for name, r in self.paired.items())
        entry = _entry(record)
        return self._was_looked_for(record) or (os.access(entry.parent, os.X_OK) and not os.path.lexists(entry))

    def _was_looked_for(self, record: CaseRecord) -> bool:
        source = Path(os.path.realpath(record.source)) if os.path.isdir(record.source) else Path(record.source)
        places = {source, *source.parents}
        return not places.isdisjoint(self._searched) and places.isdisjoint(self._closed)

    def _pair_by_place(self) -> None:
        self._pair(lambda item: (item.name, item.location), lambda record: (record.row.case, record.source))
        self._pair(lambda item: item.location, lambda record: record.source)
        self._pair(lambda item: os.path.realpath(item.path), lambda r: r.source and os.path.realpath(r.source))

    def _pair_by_content(self) -> None:
        """A copy under the same name, or a scan that has moved. A copy under another name is a case of its own."""
        names = {record.row.case for record in self.unpaired.values()}
        self._pair(
            lambda item: item.name in names and (item.name, self._content_of(item)),
            lambda record: record.content and (record.row.case, record.content),
        )
        self._pair(self._content_of, lambda record: record.content and self.is_absent(record) and record.content)

    def _follow_moved_folders(self) -> None:
        """The scans that moved show where their neighbours went, which may have been mended on the way."""
        moves = {}
        for item in self._inputs:
            record = self.paired.get(item.name)
            if record and record.outputs and not os.path.lexists(_entry(record)):
                old, new = Path(record.source), Path(item.location)
                while old.name == new.name and not os.path.lexists(old.parent) and old != old.parent:
                    old, new = old.parent, new.parent
                moves[old] = new
        for key, record in self.unpaired.items():
            source = Path(record.source)
            if folder := next((folder for folder in source.parents if folder in moves), None):
                self.unpaired[key] = record.changed(source=str(moves[folder] / source.relative_to(folder)))

    def _pair_by_name(self) -> None:
        """A row with no files and no input left goes to the input that is called the same."""
        self._pair(
            lambda item: item.name, lambda record: not record.outputs and self.is_absent(record) and record.row.case
        )
        # A row of unknown source can also be of the same file, seen from a folder further up.
        for depth in {len(PurePosixPath(record.row.case).parts) for record in self.unpaired.values()}:
            self._pair(partial(_last_parts, depth), lambda record: not record.source and record.row.case)

    def _pair(self, of_input: Callable[[Input], Hashable], of_record: Callable[[CaseRecord], Hashable]) -> None:
        """Pair where the two give the same value. A record that gives a false one takes no part."""
        waiting = defaultdict(list)
        # Of several records of one scan, the one with files goes first.
        for record in sorted(self.unpaired.values(), key=lambda record: (not record.outputs, record.row.case)):
            if value := of_record(record):
                waiting[value].append(record.key)
        for item in self._inputs if waiting else ():
            if item.name not in self.paired and (keys := waiting.get(of_input(item))):
                self.paired[item.name] = self.unpaired.pop(keys.pop(0))

    def _content_of(self, item: Input) -> str:
        """Empty for what cannot be read."""
        if item.name not in self._contents:
            self._contents[item.name] = ""
            if os.path.isfile(item.path) or not item.fault:
                with suppress(InputError):
                    self._contents[item.name] = item.content()
        return self._contents[item.name]


def _entry(record: CaseRecord) -> Path:
    """The file or folder whose presence shows that the input is there."""
    source = Path(record.source)
    return source if record.is_on_disk else source.parent


def _last_parts(depth: int, item: Input) -> str:
    return "/".join(item.path.parts[-depth:])
