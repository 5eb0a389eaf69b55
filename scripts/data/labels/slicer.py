"""3D Slicer's segment names: in the header of a `.seg.nrrd`, or in the datastore of MONAI Label."""

import json
import re
from collections import defaultdict
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import Any

import nrrd
import numpy as np

from ...errors import InputError
from ...images.scan import describe_shape, refuse_oversize
from .stored import StoredLabel, named_segments

DATASTORE_FILE = "datastore_v2.json"
_SEGMENT_FIELD = re.compile(r"Segment(\d+)_(\w+)")
_SIGNS_TO_RAS = {
    **dict.fromkeys(("left-posterior-superior", "lps"), (-1, -1, 1)),
    **dict.fromkeys(("left-anterior-superior", "las"), (-1, 1, 1)),
    **dict.fromkeys(("right-anterior-superior", "ras"), (1, 1, 1)),
}


def read_slicer_segments(path: Path) -> StoredLabel | None:
    """None for an NRRD file that lists no segments. The name does not tell: MONAI Label drops the `.seg`."""
    with path.open("rb") as stream:
        # Slicer writes names in UTF-8, and pynrrd would drop their accented letters.
        header = nrrd.read_header(line.decode(errors="replace") for line in stream)
        described = _described_segments(header)
        if not described:
            return None
        refuse_oversize(tuple(header["sizes"]))
        layers, affine = _as_layers(nrrd.read_data(header, stream, str(path)), header)
    names: dict[int, dict[int, str]] = defaultdict(dict)
    positions, has_own_layers = {}, len(layers) == len(described)
    for index, fields in enumerate(described):
        # Before Slicer 4.11 each segment had a layer to itself, and the header gave neither layer nor value.
        layer = int(fields.get("Layer", index if has_own_layers else 0))
        if layer >= len(layers):
            raise InputError(f"its header puts a segment on layer {layer}, which the file lacks. Save it again")
        value = int(fields.get("LabelValue") or (layers[layer].max() if has_own_layers else index + 1) or 1)
        names[layer][value], positions[layer, value] = fields.get("Name", ""), index + 1
    segments = [
        replace(segment, position=positions[layer, segment.value] if len(layers) > 1 else None)
        for layer, values in enumerate(layers)
        for segment in named_segments(values, names[layer], "its header")
    ]
    return StoredLabel(layers.shape[1:], affine, segments=tuple(segments), drawn_on="stored")


def is_submitted(path: Path) -> bool:
    """Whether the file lies where MONAI Label keeps the labels that a person has accepted."""
    return _studies_folder(path) is not None


def submitted_segments(path: Path) -> list[dict[str, Any]] | None:
    """The `label_info` that came with a label; None if MONAI Label's datastore does not list the file."""
    studies = _studies_folder(path)
    if studies is None or not (studies / DATASTORE_FILE).is_file():
        return None
    datastore, below_final = studies / DATASTORE_FILE, path.absolute().relative_to(studies).parts[2:]
    return _label_infos(datastore, datastore.stat().st_mtime_ns).get("/".join(below_final))


def submitted_names(path: Path, largest_value: float) -> dict[int, str]:
    """The name of each value, as the viewer sent it with the label; empty if it sent none."""
    label_info = submitted_segments(path) or []
    numbers = [segment.get("idx", position) for position, segment in enumerate(label_info, start=1)]
    # Slicer numbers the values by position. Its `idx` also counts the background and scribbles, which it leaves out.
    if numbers == sorted(numbers) and largest_value <= len(label_info):
        numbers = list(range(1, len(label_info) + 1))
    return {int(number): str(segment.get("name", "")) for number, segment in zip(numbers, label_info, strict=True)}


def _described_segments(header: dict[str, Any]) -> list[dict[str, Any]]:
    described: dict[int, dict[str, Any]] = defaultdict(dict)
    for key, value in header.items():
        if match := _SEGMENT_FIELD.fullmatch(key):
            described[int(match[1])][match[2]] = value
    return [described[index] for index in sorted(described)]


def _as_layers(data: np.ndarray, header: dict[str, Any]) -> tuple[np.ndarray, np.ndarray]:
    """(layers, X, Y, Z), and the affine."""
    signs = _SIGNS_TO_RAS.get(str(header.get("space")).lower())
    if signs is None or "space directions" not in header:
        raise InputError("its header does not say where its segments lie. Save it again from 3D Slicer")
    directions = np.asarray(header["space directions"], float)
    is_spatial = np.isfinite(directions).all(axis=1)
    if is_spatial.sum() != 3 or data.ndim > 4:
        raise InputError(f"its shape is {describe_shape(data.shape)}; one 3D segmentation is needed")
    affine = np.eye(4)
    affine[:3, :3], affine[:3, 3] = directions[is_spatial].T, header.get("space origin", 0)
    layers = data[None] if data.ndim == 3 else np.moveaxis(data, int(is_spatial.argmin()), 0)
    return layers, np.diag([*signs, 1]) @ affine


def _studies_folder(path: Path) -> Path | None:
    for folder in path.absolute().parents:
        if (folder.parent.name.lower(), folder.name.lower()) == ("labels", "final"):
            return folder.parent.parent
    return None


@lru_cache(maxsize=4)
def _label_infos(datastore: Path, changed_at: int) -> dict[str, list[dict[str, Any]]]:
    """By the label's file name. Read once for all labels; a new submission changes `changed_at`."""
    try:
        objects = json.loads(datastore.read_bytes())["objects"]
        finals = {image: entry.get("labels", {}).get("final") for image, entry in objects.items()}
        return {image + final["ext"]: final["info"].get("label_info") or [] for image, final in finals.items() if final}
    except (ValueError, KeyError, AttributeError, TypeError) as error:
        raise InputError(f"{datastore} names its segments, and cannot be read ({error}). Restore that file") from None
