"""Masks that are pictures, with the lists of names that labelme and CVAT put beside them."""

from pathlib import Path

import numpy as np
from PIL import ExifTags, Image

from ...errors import InputError
from ...images.names import LABEL_FOLDERS
from ...images.reading import open_photo
from ...images.writing import LABEL_COLOURS
from ...model.task import plain_name
from .stored import StoredLabel, named_segments

LABELME_NAMES, VOC_NAMES, CVAT_COLOURS = "label_names.txt", "class_names.txt", "labelmap.txt"
VOC_MASK_FOLDERS = frozenset({"segmentationclass", "segmentationclasspng"})
_BACKGROUND_NAMES = frozenset({"background", "bg", "unlabeled", "unlabelled"})
_LABELME_IGNORE = 255
_COLOUR_CODE = np.array([1 << 16, 1 << 8, 1], np.uint32)


def read_mask_picture(path: Path) -> StoredLabel:
    picture = open_photo(path)
    with Image.open(path) as stored:
        is_jpeg = stored.format in ("JPEG", "MPO") or "jpeg" in str(stored.info.get("compression"))
        has_own_turn = stored.getexif().get(ExifTags.Base.Orientation, 1) != 1
    if is_jpeg and np.ptp(np.asarray(picture.convert("L"))):
        raise InputError(
            "it is a JPEG, and JPEG compression changes a mask's values along every edge. "
            "Save the masks as PNG, from the tool that drew them"
        )
    # Our own masks keep their palette when they are edited, and follow no other tool's list of names.
    is_ours = picture.mode == "P" and (picture.getpalette() or [])[3:6] == list(LABEL_COLOURS[0])
    shape, drawn_on = (*picture.size, 1), "shown" if is_ours or has_own_turn else None
    listing = None if is_ours else list_of_names(path)
    if listing is None:
        return StoredLabel(shape, None, _label_values(picture).T[..., None], drawn_on=drawn_on)
    lines = listing.read_text("utf-8-sig").strip().splitlines()
    values, names = _by_colour(picture, lines) if listing.name == CVAT_COLOURS else _by_line(picture, lines)
    return StoredLabel(shape, None, segments=named_segments(values.T, names, str(listing)), drawn_on=drawn_on)


def list_of_names(mask: Path) -> Path | None:
    """The file that names a mask's values: beside the mask, or beside its folder of masks."""
    mask_folders = [folder for folder in mask.parents if folder.name.lower() in VOC_MASK_FOLDERS | LABEL_FOLDERS]
    folders = [mask.parent, *(folder.parent for folder in mask_folders[:1])]
    listings = (folder / name for folder in folders for name in (LABELME_NAMES, CVAT_COLOURS, VOC_NAMES))
    return next((listing for listing in listings if listing.is_file()), None)


def _label_values(picture: Image.Image) -> np.ndarray:
    if picture.mode.startswith(("I", "F")) or picture.mode == "L":
        return np.asarray(picture)
    red, green, blue = np.moveaxis(_colours(picture), 2, 0)
    # A grey palette is a compressed grey mask, whose indices mean nothing.
    if np.array_equal(red, green) and np.array_equal(red, blue):
        return red
    if picture.mode == "P":
        return np.asarray(picture)
    raise InputError(
        f"it is a colour picture. Save it with grey values or palette indices, or name its colours in a {CVAT_COLOURS} "
        'beside it, with lines such as "cup:51,221,255::"'
    )


def _colours(picture: Image.Image) -> np.ndarray:
    return np.asarray(picture.convert("RGBA"))[..., :3]


def _by_line(picture: Image.Image, lines: list[str]) -> tuple[np.ndarray, dict[int, str]]:
    """labelme's way: the first line names the value 0."""
    names = [line.strip() for line in lines if line.strip() != "__ignore__"]
    if not names or plain_name(names[0]) not in _BACKGROUND_NAMES:
        raise InputError("its list of names does not begin with the value 0. Put _background_ on the first line")
    values = np.asarray(picture) if picture.mode == "P" else _label_values(picture)
    return values, {_LABELME_IGNORE: "__ignore__", **dict(enumerate(names[1:], start=1))}


def _by_colour(picture: Image.Image, lines: list[str]) -> tuple[np.ndarray, dict[int, str]]:
    """CVAT's way: lines of `name:red,green,blue::`. A mask of one channel may hold line numbers instead."""
    entries = [_colour_entry(line) for line in lines if line.strip() and not line.lstrip().startswith("#")]
    codes = _colours(picture) @ _COLOUR_CODE
    values, is_listed = np.zeros(codes.shape, np.uint16), codes == 0
    names: dict[int, str] = {}
    for name, code in entries:
        region = codes == code
        is_listed |= region
        if plain_name(name) not in _BACKGROUND_NAMES:
            if values[region].any():
                raise InputError(f"its {CVAT_COLOURS} gives the colour of '{name}' to another label too. Change one")
            names[len(names) + 1] = name
            values[region] = len(names)
    if is_listed.all():
        return values, names
    if len(picture.getbands()) == 1:
        return _by_line(picture, [name for name, _ in entries])
    colour = ",".join(map(str, _colours(picture)[~is_listed][0]))
    raise InputError(f"it holds the colour {colour}, which its {CVAT_COLOURS} does not list. Export both again")


def _colour_entry(line: str) -> tuple[str, int]:
    name, _, rest = line.partition(":")
    levels = rest.partition(":")[0].split(",")
    if len(levels) != len(_COLOUR_CODE) or not all(level.strip().isdecimal() for level in levels):
        raise InputError(f'its {CVAT_COLOURS} has the line "{line.strip()}"; write it like "cup:51,221,255::"')
    return name.strip(), int(np.array(levels, np.uint32) @ _COLOUR_CODE)
