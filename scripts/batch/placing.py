"""Giving each input its name and its record in an output folder that earlier commands may have used."""

import logging
import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from ..errors import InputError
from .case_record import CaseRecord, unfinished
from .inputs import Input
from .recognition import Recognition
from .store import OutputFolder

logger = logging.getLogger("dgseg")


@dataclass(frozen=True)
class PlacedInput:
    """An input under the name that it has in the folder. A new one's record is not stored yet."""

    item: Input
    record: CaseRecord


def place_inputs(inputs: Sequence[Input], folder: OutputFolder) -> list[PlacedInput]:
    """Bring the records up to date with where the inputs lie. A name that is another scan's is refused first."""
    stored = {record.key: record for record in folder.state.records()}
    # Files that the user has deleted hold no name.
    records = [r if folder.has_files(r) else r.changed(outputs={}, origin=None) for r in stored.values()]
    known = Recognition(inputs, records)
    wanted_names = {item.name for item in inputs}
    held_names = {record.row.case for record in records if record.outputs}

    placed = []
    for item in inputs:
        record = known.paired.get(item.name)
        if record is None:
            key = folder.state.unused_key(item.name, item.location)
            record = CaseRecord(key=key, row=unfinished(item.name), source=item.location)
        elif _keeps_its_name(item, record, known, folder, wanted_names, held_names):
            item = replace(item, name=record.row.case)
        placed.append(PlacedInput(item, record))
    _refuse_taken_names(placed, list(known.unpaired.values()), folder)
    _report_other_names(inputs, placed)

    names = {one.item.name for one in placed}
    for record in known.unpaired.values():
        if not record.outputs and known.is_removed(record):
            folder.state.forget(record.key)
            continue
        # Another scan of the same name does not mend this one, which is listed by its whole path from now on.
        record = record.with_row(case=record.source) if record.row.case in names else record
        if record != stored[record.key]:
            folder.state.save(record)
    placed = [PlacedInput(one.item, _updated(one, stored.get(one.record.key), folder)) for one in placed]
    return _with_shared_masks_refused(placed, list(known.unpaired.values()))


def _keeps_its_name(
    item: Input, record: CaseRecord, known: Recognition, folder: OutputFolder, wanted: set[str], held: set[str]
) -> bool:
    """A case takes its new name if that says more: its folders are added, or its file was renamed."""
    old, new = record.row.case, item.name
    if old == new or os.path.isabs(old) or (not record.outputs and old in wanted):
        return False
    if new in held or (record.outputs and not folder.can_move(record, item.output_stem)):
        return True
    if new.endswith(f"/{old}") or old.endswith(f"/{new}"):
        is_true_path = Path(item.location).as_posix().endswith(f"/{new}")
        return len(old) > len(new) or not is_true_path
    return record.source == item.location or _is_seen_through_a_link(item, record) or not known.is_absent(record)


def _is_seen_through_a_link(item: Input, record: CaseRecord) -> bool:
    return os.path.islink(item.location) and os.path.realpath(record.source) == os.path.realpath(item.location)


def _refuse_taken_names(placed: list[PlacedInput], others: list[CaseRecord], folder: OutputFolder) -> None:
    """`a/t2.nii` and later `b/t2.nii` are two patients, not one changed scan."""
    holders = {record.row.case: record for record in others if record.outputs}
    holders |= {one.item.name: one.record for one in placed if one.record.outputs}
    for one in placed:
        holder = holders.setdefault(one.item.name, one.record)
        if holder.key != one.record.key:
            raise InputError(
                f"{folder.path} holds the result of {holder.source} under the name that {one.item.path} would "
                "take. Choose another output folder, or give the folder that holds both."
            )


def _report_other_names(inputs: Sequence[Input], placed: list[PlacedInput]) -> None:
    kept = [(item.name, one.item.name) for item, one in zip(inputs, placed, strict=True) if item.name != one.item.name]
    if kept:
        logger.info("%d of the inputs keep an earlier name in the output folder, such as %s: %s.", len(kept), *kept[0])


def _updated(placed: PlacedInput, stored: CaseRecord | None, folder: OutputFolder) -> CaseRecord:
    item, record = placed.item, placed.record
    is_renamed = record.row.case != item.name
    record = record.with_row(case=item.name)
    if not (record.source and _is_seen_through_a_link(item, record)):
        record = record.changed(source=item.location, is_on_disk=os.path.lexists(item.path))
    if is_renamed and record.outputs:
        return folder.move(record, item.output_stem)
    if stored and record != stored:
        folder.state.save(record)
    return record


def _with_shared_masks_refused(placed: list[PlacedInput], others: list[CaseRecord]) -> list[PlacedInput]:
    """`c.nii` and later `c.nii.gz` are two cases with one name for their masks."""
    records = (*others, *(one.record for one in placed))
    owners = {name.casefold(): record for record in records for name in record.outputs}
    checked = []
    for one in placed:
        item = one.item
        if item.may_be_segmented:
            owner = owners.setdefault(item.mask_name.casefold(), one.record)
            if owner.key != one.record.key:
                fault = f"its mask would replace that of {owner.row.case}; rename it, or delete that case's files"
                item = replace(item, fault=fault)
        checked.append(PlacedInput(item, one.record))
    return checked
