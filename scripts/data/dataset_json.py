"""Holding the `dataset.json` of nnU-Net or the Decathlon against the task, which alone says what values mean."""

import json
from collections.abc import Sequence
from pathlib import Path

from ..errors import InputError, blaming
from ..model.task import Task, plain_name
from .cases import Case
from .declarations import declared_for, how_to_declare
from .labels.naming import IGNORE_NAME

_FILE = "dataset.json"


def descriptions_of(cases: Sequence[Case]) -> list[Path]:
    """The files that lie beside the cases' labels, or beside their folders."""
    folders = {folder for case in cases if case.label for folder in case.label.absolute().parents[:2]}
    return sorted(folder / _FILE for folder in folders if (folder / _FILE).is_file())


def compare_with_task(file: Path, task: Task) -> list[str]:
    """Refuse a file that contradicts the task. Returns a note for each name that the task does not know."""
    with blaming(file):
        named = _named_values(json.loads(file.read_bytes()))
        known = task.labels_by_name(declared_for(file).other_names)
        if any(plain_name(name) == IGNORE_NAME for name in named):
            raise InputError(
                "it declares an `ignore` label, which dgseg cannot leave out of training and scores yet. "
                "Use fully outlined cases, and take that label out of this file"
            )
        tables = (task.labels, *task.other_encodings)
        read_as = {
            name: {label for table in tables for label, values in table.items() if value in values}
            for name, value in named.items()
            if value
        }
        claimed = {label for name in read_as for label in known.get(plain_name(name), ())}
        notes = []
        for name, labels in read_as.items():
            if not labels:
                continue  # a label file that holds such a value is refused by itself
            meant = known.get(plain_name(name))
            reading = f"calls the value {named[name]} '{name}', which the {task.name} task reads as {min(labels)}"
            is_another_structure = labels <= claimed if meant is None else labels.isdisjoint(meant)
            if is_another_structure:
                declaration = how_to_declare(f"other_names: {{{min(labels)}: [{name}]}}")
                raise InputError(f"it {reading}. Correct the task's labels; or, if that is right, {declaration}")
            if meant is None:
                notes.append(f"{file} {reading}")
    return notes


def _named_values(content: object) -> dict[str, int]:
    """nnU-Net 2 writes `name: value`; nnU-Net 1 and the Decathlon write `value: name`."""
    labels = content.get("labels") if isinstance(content, dict) else None
    named = {}
    for key, value in labels.items() if isinstance(labels, dict) else ():
        name, number = (value, key) if key.isdecimal() else (key, value)
        if str(number).isdecimal():
            named[str(name)] = int(number)
    return named
