"""What is segmented: the labels in files, and the structures that the network predicts."""

import unicodedata
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import BeforeValidator, ConfigDict, Field, PositiveFloat, ValidationError, model_validator

from ..errors import InputError, nearest
from .schema import Schema

BodyRegion = Literal["head", "neck", "chest", "abdomen", "pelvis", "limb"]


def _as_list(one_or_more: Any) -> list[Any]:
    return list(one_or_more) if isinstance(one_or_more, (list, tuple)) else [one_or_more]


def _read_table(table: Any) -> dict[str, list[int]]:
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


def _read_structures(members: Any) -> dict[str, list[Any]]:
    if not isinstance(members or {}, Mapping):
        raise InputError("The task's structures map each name to labels, as in structures: {disc: [rim, cup]}.")
    return {structure: _as_list(labels) for structure, labels in (members or {}).items()}


def _read_other_names(names: Any) -> dict[str, list[Any]]:
    if not isinstance(names or {}, Mapping):
        raise InputError("other_names maps a label to its further names, as in other_names: {kidney: [left kidney]}.")
    return {label: _as_list(listed) for label, listed in (names or {}).items()}


def _read_volume_range(limits: Any) -> Any:
    if limits is not None and len(_as_list(limits)) != 2:
        raise InputError(f"volume_ml is {limits!r}; it must be two numbers, as in volume_ml: [8, 400].")
    return limits


def plain_name(name: str) -> str:
    """A name without its case and separators, so that "Optic-Disc" and "optic_disc" are one."""
    return "".join(filter(str.isalnum, unicodedata.normalize("NFKC", name).casefold()))


OtherNames = Annotated[dict[str, list[str]], BeforeValidator(_read_other_names)]
LabelTable = Annotated[dict[str, list[int]], BeforeValidator(_read_table)]
_AnyCase = BeforeValidator(lambda word: str(word).strip().lower())


class Task(Schema):
    """An organ and its labels.

    A *label* is a value in a mask; each pixel has one. A *structure* is a set of labels and one sigmoid
    channel of the network, so structures can nest: the optic disc is the rim and the cup.

    Attributes:
        name: names the task in runs and reports.
        labels: label name to its value or values in label files. The first value is the one written to
            masks. `background` is 0 unless it is listed.
        kind: "volume" or "photo".
        structures: structure name to its labels, outermost first. By default, one per label.
        other_encodings: further label tables. A file is read by the table that covers its values.
        other_names: further names that label files give to a label or a structure. Those under `background` are
            known not to belong.
        one_piece: an image holds one connected object. Inference then centres on it and drops the rest.
        mirror: left and right are interchangeable, so images may be flipped.
        axial_t2: the model is for axial T2 MRI. Other DICOM series are skipped, other planes flagged.
        sex: a scan whose header gives the other one is flagged.
        body_regions: a scan whose header names a part outside them is flagged.
        volume_ml: a result outside this range is flagged for review.
        tolerance: surface Dice tolerance, in millimetres for volumes and pixels for photos.
        check_spacing: refuse volumes whose voxel size no scanner of humans would give.
    """

    model_config = ConfigDict(coerce_numbers_to_str=True)

    name: str = Field(min_length=1)
    labels: LabelTable
    kind: Annotated[Literal["volume", "photo"], _AnyCase] = "volume"
    structures: Annotated[dict[str, list[str]], BeforeValidator(_read_structures)] = {}
    other_encodings: Annotated[list[LabelTable], BeforeValidator(lambda tables: _as_list(tables or []))] = []
    other_names: OtherNames = {}
    one_piece: bool = False
    mirror: bool = False
    axial_t2: bool = False
    sex: Annotated[Literal["male", "female"], _AnyCase] | None = None
    body_regions: Annotated[list[Annotated[BodyRegion, _AnyCase]], BeforeValidator(_as_list)] = []
    volume_ml: Annotated[tuple[float, float] | None, BeforeValidator(_read_volume_range)] = None
    tolerance: PositiveFloat = 2.0
    check_spacing: bool = True

    def __init__(self, /, **fields: Any) -> None:
        # MONAI's configs and Python programs call the class itself, and deserve the same plain errors as `read`.
        try:
            super().__init__(**fields)
        except ValidationError as error:
            raise InputError(" ".join(dict.fromkeys(map(self._describe, error.errors())))) from None

    @model_validator(mode="after")
    def _check_labels(self) -> Self:
        foreground = list(self.labels)[1:]
        if not foreground or self.label_values["background"] != 0 or max(self.label_values.values()) > 255:
            raise InputError(
                "The task's labels need one label besides the background, and first values from 0 (background) "
                "to 255, as in labels: {liver: 1}. Put any other encoding under other_encodings."
            )
        if not self.structures:
            self.structures.update({label: [label] for label in foreground})
        for named in (*self.structures.values(), *self.other_encodings):
            for label in (label for label in named if label not in self.labels):
                raise InputError(f"The task has no label '{label}'.{nearest(label, self.labels)}")
        if len(set(self._membership)) < len(self._membership):
            raise InputError("The task's structures must tell every label apart, from the background too.")
        if self.volume_ml and self.volume_ml[0] >= self.volume_ml[1]:
            raise InputError("The task's volume_ml must give the low limit first, as in volume_ml: [8, 400].")
        self.labels_by_name()
        return self

    @property
    def is_volume(self) -> bool:
        return self.kind == "volume"

    @cached_property
    def label_values(self) -> dict[str, int]:
        """Each label's value in masks, with the background first."""
        return {label: values[0] for label, values in self.labels.items()}

    @cached_property
    def structure_values(self) -> dict[str, list[int]]:
        """The mask values that make up each structure."""
        return {name: [self.label_values[label] for label in labels] for name, labels in self.structures.items()}

    @cached_property
    def _encodings(self) -> list[dict[int, int]]:
        return [
            {stored: self.label_values[label] for label, values in table.items() for stored in values}
            for table in (self.labels, *self.other_encodings)
        ]

    @cached_property
    def _membership(self) -> list[tuple[bool, ...]]:
        """For each label, whether it belongs to each structure."""
        return [tuple(label in labels for labels in self.structures.values()) for label in self.labels]

    @property
    def channels(self) -> int:
        return len(self.structures)

    def labels_by_name(self, further: Mapping[str, list[str]] | None = None) -> dict[str, frozenset[str]]:
        """The labels that each plain name stands for: one, or all those of a structure.

        Args:
            further: like `other_names`, which it overrules. It may also name the labels of other tasks.
        """
        own = {label: frozenset([label]) for label in self.labels}
        for structure, labels in self.structures.items():
            # A segment "kidney" may well cover the tumour too, if the structure of that name does.
            if structure not in self.labels or structure in labels:
                own[structure] = frozenset(labels)
        known = {plain_name(name): labels for name, labels in own.items()}
        further = {meant: names for meant, names in (further or {}).items() if meant in own}
        for other_names in (self.other_names, further):
            given: dict[str, frozenset[str]] = {}
            for meant, names in other_names.items():
                if meant not in own:
                    raise InputError(f"other_names: the task has no label or structure '{meant}'.{nearest(meant, own)}")
                for name in names:
                    if given.setdefault(plain_name(name), own[meant]) != own[meant]:
                        raise InputError(f"other_names gives the name '{name}' to two labels.")
            known |= given
        return known

    def structures_holding(self, label: str) -> frozenset[str]:
        return frozenset(structure for structure, labels in self.structures.items() if label in labels)

    def is_nested(self, inner: str, outer: str) -> bool:
        """Whether one label lies deeper in the structures of another, as the cup does in those of the rim."""
        return outer != "background" and self.structures_holding(outer) < self.structures_holding(inner)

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
        for structure, values in zip(structures, self.structure_values.values(), strict=True):
            for value in values:
                structure |= mask == value
        return structures

    def to_labels(self, logits: np.ndarray) -> np.ndarray:
        """The likeliest mask value for each column of (structures, pixels) logits."""
        values = np.array(list(self.label_values.values()), dtype=np.uint8)
        return values[(np.array(self._membership, np.float32) @ logits).argmax(axis=0)]


def _relabel(stored: np.ndarray, old_values: np.ndarray, new_values: Sequence[int]) -> np.ndarray:
    mask = np.zeros_like(stored, dtype=np.uint8)
    for old, new in zip(old_values, new_values, strict=True):
        if new:
            mask[stored == old] = new
    return mask
