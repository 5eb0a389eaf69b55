"""What is segmented: the labels in files, and the structures that the network predicts."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from .errors import InputError, nearest

LabelTable = Mapping[str, int | Sequence[int]]


class Task:
    """An organ and its labels.

    A *label* is a value in a mask; each pixel has one. A *structure* is a set of labels and one sigmoid
    channel of the network, so structures can nest: the optic disc is the rim and the cup.

    Args:
        name: names the task in runs and reports.
        labels: label name to its value or values in label files. The first value is the one written to
            masks. `background` is 0 unless it is listed.
        kind: "volume" or "photo".
        structures: structure name to its labels, outermost first. By default, one per label.
        other_encodings: further label tables. A file is read by the table that covers its values.
        one_piece: an image holds one connected object. Inference then centres on it and drops the rest.
        mirror: left and right are interchangeable, so images may be flipped.
        axial_t2: the model is for axial T2 MRI. Other DICOM series are skipped, other planes flagged.
        volume_ml: a result outside this range is flagged for review.
        tolerance: surface Dice tolerance, in millimetres for volumes and pixels for photos.
        check_spacing: refuse volumes whose voxel size no scanner of humans would give.
    """

    def __init__(
        self,
        name: str,
        labels: LabelTable,
        kind: str = "volume",
        structures: Mapping[str, str | Sequence[str]] | None = None,
        other_encodings: LabelTable | Sequence[LabelTable] | None = None,
        one_piece: bool = False,
        mirror: bool = False,
        axial_t2: bool = False,
        volume_ml: Sequence[float] | None = None,
        tolerance: float = 2,
        check_spacing: bool = True,
    ) -> None:
        if name in (None, ""):
            raise InputError("The task needs a name.")
        kind = str(kind).strip().lower()
        if kind not in ("volume", "photo"):
            raise InputError(f"The task's kind is '{kind}'; choose volume or photo.")
        switches = {"one_piece": one_piece, "mirror": mirror, "axial_t2": axial_t2, "check_spacing": check_spacing}
        for switch, value in switches.items():
            if not isinstance(value, bool):
                raise InputError(f"The task's {switch} is {value!r}; write true or false, without quotes.")
        self.name, self.kind, self.is_volume = str(name), kind, kind == "volume"
        self.one_piece, self.mirror, self.axial_t2 = one_piece, mirror, axial_t2
        self.check_spacing = check_spacing
        try:
            low, high = (float(limit) for limit in volume_ml or (0, np.inf))
            self.volume_ml, self.tolerance = (low, high), float(tolerance)
        except (TypeError, ValueError):
            raise InputError("The task's tolerance must be a number, and its volume_ml two, as in [8, 400].") from None

        tables = [_read_table(table) for table in (labels, *_as_list(other_encodings or []))]
        self.label_values = {label: values[0] for label, values in tables[0].items()}
        foreground = list(self.label_values)[1:]
        if not foreground or self.label_values["background"] != 0 or max(self.label_values.values()) > 255:
            raise InputError(
                "The task's labels need one label besides the background, and first values from 0 (background) "
                "to 255, as in labels: {liver: 1}. Put any other encoding under other_encodings."
            )
        members = structures or {label: label for label in foreground}
        if not isinstance(members, Mapping):
            raise InputError("The task's structures map each name to labels, as in structures: {disc: [rim, cup]}.")
        self.structures = {
            str(structure): [self._value(str(label)) for label in _as_list(parts)]
            for structure, parts in members.items()
        }
        self._encodings = [
            {stored: self._value(label) for label, values in table.items() for stored in values} for table in tables
        ]
        self._membership = np.array(
            [[value in parts for parts in self.structures.values()] for value in self.label_values.values()],
            dtype=np.float32,
        )
        if len(np.unique(self._membership, axis=0)) < len(self._membership):
            raise InputError("The task's structures must tell every label apart, from the background too.")

    @property
    def channels(self) -> int:
        return len(self.structures)

    def readings(self, stored: np.ndarray) -> list[np.ndarray]:
        """A label file as this task's mask values: a mask for each different way in which the tables cover it."""
        # Most of a mask is one value; sorting only the rest is many times faster.
        first = stored.flat[0]
        found = np.union1d([first], stored[stored != first])
        nearest_whole = np.rint(found)
        whole = np.where(np.abs(found - nearest_whole) < 1e-3, nearest_whole, found).tolist()
        closest = max(self._encodings, key=lambda table: sum(value in table for value in whole))
        if unlisted := [value for value in whole if value not in closest]:
            shown = ", ".join(f"{value:g}" for value in unlisted[:5]) + (", ..." if len(unlisted) > 5 else "")
            listed = " or ".join(str(sorted(table)) for table in self._encodings)
            raise InputError(f"it holds the value {shown}, which the {self.name} task does not list ({listed})")
        meanings = {tuple(table[value] for value in whole) for table in self._encodings if table.keys() >= set(whole)}
        return [_relabel(stored, found, meaning) for meaning in sorted(meanings)]

    def to_structures(self, mask: np.ndarray) -> np.ndarray:
        """One boolean channel per structure, in front of the mask's axes."""
        # Masks are in Fortran order, and changing the order of a large one costs more than all else here.
        structures = np.moveaxis(np.zeros((*mask.shape, self.channels), bool, order="F"), -1, 0)
        for structure, values in zip(structures, self.structures.values(), strict=True):
            for value in values:
                structure |= mask == value
        return structures

    def to_labels(self, logits: np.ndarray) -> np.ndarray:
        """The likeliest mask value for each column of (structures, pixels) logits."""
        values = np.array(list(self.label_values.values()), dtype=np.uint8)
        return values[(self._membership @ logits).argmax(axis=0)]

    def _value(self, label: str) -> int:
        if label not in self.label_values:
            raise InputError(f"The task has no label '{label}'.{nearest(str(label), self.label_values)}")
        return self.label_values[label]


def _as_list(one_or_more: Any) -> list[Any]:
    return list(one_or_more) if isinstance(one_or_more, (list, tuple)) else [one_or_more]


def _relabel(stored: np.ndarray, old_values: np.ndarray, new_values: Sequence[int]) -> np.ndarray:
    mask = np.zeros_like(stored, dtype=np.uint8)
    for old, new in zip(old_values, new_values, strict=True):
        if new:
            mask[stored == old] = new
    return mask


def _read_table(table: LabelTable) -> dict[str, list[int]]:
    form = "The task's labels map each name to whole numbers, as in labels: {liver: 1, tumour: [2, 3]}"
    if not isinstance(table, Mapping):
        raise InputError(f"{form}; found {table!r}.")
    read: dict[str, list[int]] = {"background": [0]}
    for label, listed in table.items():
        values = _as_list(listed)
        if not values or not all(str(value).isdecimal() for value in values):
            raise InputError(f"{form}; found {label}: {listed!r}.")
        read["background" if str(label).lower() == "background" else str(label)] = [int(str(v)) for v in values]
    every_value = [value for values in read.values() for value in values]
    if len(set(every_value)) < len(every_value):
        raise InputError(f"The task gives one value to two labels: {read}.")
    return read
