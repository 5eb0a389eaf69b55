"""Reading photographs and other flat pictures."""

import io
import itertools
import re
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from PIL import ExifTags, Image, ImageOps, ImageSequence, TiffImagePlugin, UnidentifiedImageError

from ..errors import InputError
from .deep_colour import has_deep_colour, read_deep_colour
from .scan import MAX_PHOTO_PIXELS, Scan, refuse_oversize
from .voxels import CUT_SHORT, DAMAGED, unpacking

# Whatever the suffix says, as files get renamed. Pillow's other formats are not tried.
_FORMATS = ("PNG", "JPEG", "TIFF", "BMP", "GIF", "PPM", "WEBP", "JPEG2000")
_EXIF_ORIENTATIONS = range(1, 9)
_MAX_PAGES = 32
_MAX_THUMBNAIL_SHARE = 0.3  # of the picture's pixels; each level of a pyramid has a quarter
_TIFF_PREVIEW_OR_MASK = 0b101  # bits of NewSubfileType
_TAG_PAST_END = "Truncated File Read|Expecting to read"
_JPEG_END, _UNWRITTEN = b"\xff\xd9", bytes(512)
_ROWS_AT_A_TIME = 256
# Python has one list of warning filters for all threads.
_WARNING_FILTERS = threading.Lock()


def open_photo(path: Path) -> Image.Image:
    """The picture in a file, turned as a viewer shows it."""
    with _opened(path) as photo:
        ImageOps.exif_transpose(photo, in_place=True)
        return photo


def read_photo(path: Path) -> Scan:
    with _opened(path) as photo:
        is_deep = has_deep_colour(photo)
        turn = photo.getexif().get(ExifTags.Base.Orientation)
        if not is_deep:
            ImageOps.exif_transpose(photo, in_place=True)
    rows = read_deep_colour(lambda: _opened(path)) if is_deep else _as_rows(photo)
    pixels = np.broadcast_to(rows.T[..., None], (3, *rows.shape[1::-1], 1))
    turn = int(turn) if turn in _EXIF_ORIENTATIONS else 1
    return Scan(pixels, np.eye(4), is_photo=True, exif_orientation=turn, has_deep_colour=is_deep)


@contextmanager
def _opened(path: Path) -> Iterator[Any]:
    """The file's main picture, checked but not yet decoded."""
    with path.open("rb") as stream:
        try:
            # Pillow warns of damage and of size, which are refused here in plainer words.
            with _WARNING_FILTERS, warnings.catch_warnings(record=True, action="always") as complaints:
                photo = Image.open(stream, formats=_FORMATS)
                _seek_main_page(photo)
            refuse_oversize(photo.size, MAX_PHOTO_PIXELS)
            if photo.format == "TIFF" and any(re.search(_TAG_PAST_END, str(one.message)) for one in complaints):
                raise InputError(CUT_SHORT)
            _check_integrity(photo, path)
            yield photo
        except Image.DecompressionBombError:
            raise InputError(f"its size is over the limit of {MAX_PHOTO_PIXELS:,} pixels. Shrink it") from None
        except UnidentifiedImageError:
            raise InputError(
                "it does not begin like a picture, so it is damaged, cut short or of another format. Export it again"
            ) from None
        except (OSError, SyntaxError) as error:
            if getattr(error, "errno", None):
                raise
            is_cut = "truncated" in str(error).lower()
            raise InputError(CUT_SHORT if is_cut else DAMAGED) from None


def _seek_main_page(photo: Any) -> None:
    # The further pictures in a camera's JPEG are previews.
    if photo.format == "MPO" or not getattr(photo, "is_animated", False):
        return
    areas = []
    if photo.format == "TIFF":
        for page in itertools.islice(ImageSequence.Iterator(photo), _MAX_PAGES):
            is_extra = photo.tag_v2.get(ExifTags.Base.NewSubfileType, 0) & _TIFF_PREVIEW_OR_MASK
            areas.append(0 if is_extra else page.width * page.height)
    if sum(area > _MAX_THUMBNAIL_SHARE * max(areas) for area in areas) != 1:
        raise InputError("it holds several pages or frames; one photograph is needed. Save each as its own file")
    photo.seek(int(np.argmax(areas)))


def _check_integrity(photo: Any, path: Path) -> None:
    """Decoders pass over checksums, and some make up what a short file lacks."""
    if photo.format == "PNG":
        with Image.open(path) as again:
            again.verify()
    elif photo.format in ("JPEG", "MPO"):
        # A download that was stopped can have its full length, with zeros for the rest.
        content = path.read_bytes()
        if content.endswith(_UNWRITTEN) and not content.rstrip(b"\0").endswith(_JPEG_END):
            raise InputError(CUT_SHORT)
    elif photo.format == "TIFF":
        _check_strips(photo, path)


def _check_strips(photo: Any, path: Path) -> None:
    tags, size = photo.tag_v2, path.stat().st_size
    starts = tags.get(TiffImagePlugin.STRIPOFFSETS) or tags.get(TiffImagePlugin.TILEOFFSETS, ())
    lengths = tags.get(TiffImagePlugin.STRIPBYTECOUNTS) or tags.get(TiffImagePlugin.TILEBYTECOUNTS, ())
    strips = dict(zip(starts, lengths, strict=False))
    if not starts or any(start + length > size for start, length in strips.items()):
        raise InputError(CUT_SHORT)
    if "deflate" in photo.info["compression"]:
        with path.open("rb") as stream:
            for start, length in strips.items():
                stream.seek(start)
                with unpacking(io.BytesIO(stream.read(length)), "deflate"):
                    pass


def _as_rows(photo: Image.Image) -> np.ndarray:
    """(height, width, channels). Pillow copies what it converts, so a large picture is taken a band at a time."""
    rows = None
    for top in range(0, photo.height, _ROWS_AT_A_TIME):
        band = photo.crop((0, top, photo.width, min(top + _ROWS_AT_A_TIME, photo.height)))
        values = np.asarray(band)[..., None] if photo.mode.startswith(("I", "F")) else _colours(band)
        if rows is None:
            rows = np.empty((photo.height, *values.shape[1:]), values.dtype.newbyteorder("="))
        rows[top : top + _ROWS_AT_A_TIME] = values
    return np.asarray(rows)


def _colours(photo: Image.Image) -> np.ndarray:
    if photo.has_transparency_data:
        # Transparent pixels can hide any colour; around a fundus they stand for the black surround.
        photo = Image.alpha_composite(Image.new("RGBA", photo.size, "black"), photo.convert("RGBA"))
    return np.asarray(photo.convert("RGB"))
