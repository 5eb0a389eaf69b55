"""The size that a compressed frame gives for itself.

Decoders believe the frame, not the DICOM header. Where the two differ, they take gigabytes or give scrambled pixels.
"""

import struct

_JPEG_START, _JPEG_2000_START = b"\xff\xd8", b"\xff\x4f\xff\x51"
_MARKER_PREFIX = 0xFF
# "Start of frame" in baseline, extended, progressive and lossless JPEG, and in JPEG-LS.
_FRAME_MARKERS = (0xC0, 0xC1, 0xC2, 0xC3, 0xF7)
_JPEG_2000_BITS_MASK = 0x7F


def stated_size(frame: bytes) -> tuple[int, int, int] | None:
    """Rows, columns and bits per sample; None for anything but JPEG, JPEG-LS and JPEG 2000."""
    if frame.startswith(_JPEG_START):
        return _jpeg_size(frame)
    start = frame.find(_JPEG_2000_START)
    if start < 0:
        return None
    right, bottom, left, top, depth = struct.unpack_from(">8x4I18xB", frame, start)
    return bottom - top, right - left, (depth & _JPEG_2000_BITS_MASK) + 1


def _jpeg_size(frame: bytes) -> tuple[int, int, int] | None:
    offset = len(_JPEG_START)
    while frame[offset] == _MARKER_PREFIX:
        marker, length = struct.unpack_from(">xBH", frame, offset)
        if marker in _FRAME_MARKERS:
            bits, rows, columns = struct.unpack_from(">4xBHH", frame, offset)
            return rows, columns, bits
        is_filler = marker == _MARKER_PREFIX
        offset += 1 if is_filler else 2 + length
    return None
