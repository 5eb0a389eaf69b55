"""Colour with 16 bits a channel, of which Pillow keeps the top eight: nearly nothing of a 10-bit camera's picture."""

import sys
from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any

import numpy as np
from PIL import ImageOps, TiffImagePlugin

from ..errors import InputError
from .scan import refuse_oversize

_MAX_PIXELS = 50_000_000
_CAMERA_BITS = (8, 10, 12, 14, 16)
_BYTE_LEVELS = 256
# Pillow's names for the byte orders. Told the wrong one, it keeps the low byte.
_OTHER_ORDER = {"B": "L", "L": "B", "N": "B" if sys.byteorder == "little" else "L"}
_GREY_WITH_ALPHA = "LA;16B"


def has_deep_colour(photo: Any) -> bool:
    """For a picture that is not yet decoded."""
    if photo.format == "TIFF":
        return photo.mode in ("RGB", "RGBA") and photo.tag_v2[TiffImagePlugin.BITSPERSAMPLE][0] == 16
    return photo.format == "PNG" and photo.mode in ("RGB", "RGBA") and ";16" in photo.tile[0][3]


def read_deep_colour(opened: Callable[[], AbstractContextManager[Any]]) -> np.ndarray:
    """(height, width, 3) from 0 to 255 like any photograph, with the further bits as fractions."""
    values = _decode(opened, low=False).astype(np.uint16) * _BYTE_LEVELS
    values += _decode(opened, low=True)
    brightest = int(values[..., :3].max())
    bits = next(bits for bits in _CAMERA_BITS if brightest < 2**bits)
    colours = values[..., :3] * np.float32(_BYTE_LEVELS / 2**bits)
    if values.shape[2] > 3:
        colours *= values[..., 3:] / np.float32(values[..., 3].max() or 1)
    return colours


def _decode(opened: Callable[[], AbstractContextManager[Any]], low: bool) -> np.ndarray:
    with opened() as photo:
        refuse_oversize(photo.size, _MAX_PIXELS)
        if photo.format == "TIFF" and photo.tag_v2.get(TiffImagePlugin.PLANAR_CONFIGURATION, 1) != 1:
            raise InputError(
                "its 16-bit colours are stored plane by plane. Save it with interleaved colours, or as PNG"
            )
        is_grey = photo.tile[0][3] == _GREY_WITH_ALPHA
        if low:
            photo.tile = [_for_low_bytes(tile) for tile in photo.tile]
        ImageOps.exif_transpose(photo, in_place=True)
        return np.asarray(photo)[..., [1, 1, 1, 3]] if is_grey and low else np.asarray(photo)


def _for_low_bytes(tile: Any) -> Any:
    """A tile's arguments are the layout of its bytes, or begin with it."""
    layout = tile.args if isinstance(tile.args, str) else tile.args[0]
    # Grey with alpha has no second byte order, but its four bytes can be taken as they are.
    layout = "RGBA" if layout == _GREY_WITH_ALPHA else layout[:-1] + _OTHER_ORDER[layout[-1]]
    return tile._replace(args=layout if isinstance(tile.args, str) else (layout, *tile.args[1:]))
