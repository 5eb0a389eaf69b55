"""Recognising the masks that `predict` wrote, so that they are never taken for the truth.

Each mask carries a stamp that holds a digest of its content. The stamp travels with a copy, and stops matching once a
tool changes the mask. Masks of release 0.1.0 have no stamp, and are known by the records of their output folder.
"""

import hashlib
import io
import struct
import zlib
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

import pydicom

from ..errors import InputError
from ..system.files import read_record
from .names import RESULTS_MARKER

# The format of the records in an output folder.
RECORD_VERSION = 2

_STAMP_START = b"dgseg mask "
_GZIP_MAGIC, _GZIP_HEADER_BYTES = b"\x1f\x8b", 10
_GZIP_FLAGS_AT, _GZIP_HAS_COMMENT = 3, 0x10
_PNG_MAGIC, _PNG_HEADER_BYTES = b"\x89PNG", 33  # the signature and the IHDR chunk
_DICOM_MAGIC, _DICOM_MAGIC_AT = b"DICM", 128
# Enough of a file's start to hold its magic number and, unless it is DICOM, its stamp.
_HEAD_BYTES = _DICOM_MAGIC_AT + len(_DICOM_MAGIC)


def digest_bytes(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:20]


def stamp_mask(content: bytes) -> bytes:
    """Add the stamp to a file from `encode_mask` or `encode_map` as a comment, without compressing it again."""
    if content.startswith(_PNG_MAGIC):
        header, body = content[:_PNG_HEADER_BYTES], content[_PNG_HEADER_BYTES:]
        return header + _png_comment(_stamp(body)) + body
    if not content.startswith(_GZIP_MAGIC) or len(content) < _GZIP_HEADER_BYTES:
        return content
    gzip_header, body = bytearray(content[:_GZIP_HEADER_BYTES]), content[_GZIP_HEADER_BYTES:]
    gzip_header[_GZIP_FLAGS_AT] |= _GZIP_HAS_COMMENT
    return bytes(gzip_header) + _gzip_comment(_stamp(body)) + body


def stamp_dicom_seg(content: bytes) -> bytes:
    """Add the stamp to the software versions, which archives and anonymisers keep when they rewrite a file."""
    segmentation = pydicom.dcmread(io.BytesIO(content))
    segmentation.SoftwareVersions = [segmentation.SoftwareVersions, _stamp(segmentation.PixelData).decode()]
    stamped = io.BytesIO()
    segmentation.save_as(stamped)
    return stamped.getvalue()


def is_unedited_own_mask(path: Path) -> bool:
    """Whether `predict` wrote this file, and nobody has changed it since. False for what cannot be read."""
    with suppress(OSError):
        return has_matching_stamp(path) or _is_recorded(path)
    return False


def has_matching_stamp(path: Path) -> bool:
    with suppress(OSError):
        return path.is_file() and _stamp_matches(path)
    return False


def _stamp(body: bytes) -> bytes:
    return _STAMP_START + digest_bytes(body).encode()


def _gzip_comment(text: bytes) -> bytes:
    return text + b"\0"


def _png_comment(text: bytes) -> bytes:
    kind, data = b"tEXt", b"Software\0" + text
    return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))


def _stamp_matches(path: Path) -> bool:
    with path.open("rb") as stream:
        head = stream.read(_HEAD_BYTES)
    if head.startswith(_DICOM_MAGIC, _DICOM_MAGIC_AT):
        return _dicom_stamp_matches(path)
    if _STAMP_START not in head or not head.startswith((_GZIP_MAGIC, _PNG_MAGIC)):
        return False
    is_png = head.startswith(_PNG_MAGIC)
    start, as_comment = (_PNG_HEADER_BYTES, _png_comment) if is_png else (_GZIP_HEADER_BYTES, _gzip_comment)
    end = start + len(as_comment(_stamp(b"")))
    content = path.read_bytes()
    return content[start:end] == as_comment(_stamp(content[end:]))


def _dicom_stamp_matches(path: Path) -> bool:
    try:
        # Large values are deferred, so the pixels of an unstamped file are never read.
        header = pydicom.dcmread(path, defer_size="1 KB")
        versions = str(header.get("SoftwareVersions")).encode()
        return _STAMP_START in versions and _stamp(header.PixelData) in versions
    except Exception:  # pydicom raises many kinds of error on a damaged file; its reader will name the cause
        return False


def _is_recorded(path: Path) -> bool:
    folders = {*path.absolute().parents, *path.resolve().parents}
    states = [folder / RESULTS_MARKER for folder in folders if (folder / RESULTS_MARKER).is_dir()]
    if not states:
        return False
    digest = digest_bytes(path.read_bytes())
    return any(digest in _recorded_digests(state, state.stat().st_mtime_ns) for state in states)


@lru_cache(maxsize=64)
def _recorded_digests(state: Path, changed_at: int) -> frozenset[str]:
    """Read once for all of a folder's masks. A new record changes `changed_at`, and so is not missed."""
    digests: set[str] = set()
    for file in state.glob("*.json"):
        # A damaged record vouches for nothing.
        with suppress(InputError, KeyError, TypeError, AttributeError):
            digests.update(*read_record(file, newest=RECORD_VERSION)["outputs"].values())
    return frozenset(digests)
