"""Recognising a DICOM file, opening it, and seeing whether all of it is there."""

import io
import re
import struct
import zlib
from pathlib import Path
from typing import BinaryIO

import pydicom
from pydicom import uid
from pydicom.filereader import data_element_generator, read_dataset

from ...errors import InputError

SUFFIXES = (".dcm", ".ima", ".dicom")
CUT_SHORT = "it is cut short; copy or export it again"
_MAX_INFLATED_BYTES = 2**29
_HEAD_BYTES, _PREAMBLE_BYTES, _MARKER = 1024, 128, b"DICM"
# Without a preamble, a file starts with an element of group 0, 2 or 8 in either byte order, and soon has a UID.
_BARE_START = re.compile(rb"(DICM|[\x00\x02\x08]\x00[^\xff]\x00|\x00\x08\x00).{4,}?[12](\.\d+){4}", re.DOTALL)
# zlib inflates about a thousandfold at most, so this much input gives no more than some megabytes.
_DEFLATED_CHUNK_BYTES = 2**14


def is_dicom_file(path: Path) -> bool:
    """Whether the file's suffix or its first bytes say that it is DICOM."""
    if path.suffix.lower() in SUFFIXES:
        return True
    if not path.is_file():
        return False
    with path.open("rb") as stream:
        head = stream.read(_HEAD_BYTES)
    return _has_preamble(head) or (any(head[:8]) and bool(_BARE_START.match(head)))


def read_header(file: Path) -> tuple[pydicom.FileDataset, int]:
    """The elements in front of the pixels, and how many bytes follow them: 0 if compressed pixels break off."""
    with _open(file) as stream:
        inflated_bytes = _inflated_size(stream)
        header = _read(stream, stop_before_pixels=True)
        pixels_start = stream.tell()
        if is_compressed(header):
            try:
                next(data_element_generator(stream, is_implicit_VR=False, is_little_endian=True, defer_size=1))
            except (EOFError, StopIteration, struct.error):
                return header, 0
        return header, inflated_bytes or stream.seek(0, io.SEEK_END) - pixels_start


def read_whole(file: Path) -> pydicom.FileDataset:
    with _open(file) as stream:
        return _read(stream, stop_before_pixels=False)


def is_compressed(dataset: pydicom.FileDataset) -> bool:
    return dataset.file_meta.TransferSyntaxUID not in uid.UncompressedTransferSyntaxes


def _has_preamble(head: bytes) -> bool:
    return head[_PREAMBLE_BYTES:].startswith(_MARKER)


def _open(file: Path) -> BinaryIO:
    with file.open("rb") as stream:
        head = stream.read(_HEAD_BYTES)
    if head.startswith(_MARKER) and not _has_preamble(head):
        # pydicom reads a file with both the preamble and the marker, or with neither.
        return io.BytesIO(bytes(_PREAMBLE_BYTES) + file.read_bytes())
    return file.open("rb")


def _inflated_size(stream: BinaryIO) -> int:
    """0 unless the file is deflated. pydicom inflates all of it at once, even to read its header."""
    head = stream.read(_HEAD_BYTES)
    if uid.DeflatedExplicitVRLittleEndian.encode() not in head:
        return 0
    stream.seek(_PREAMBLE_BYTES + len(_MARKER) if _has_preamble(head) else 0)
    meta = read_dataset(stream, is_implicit_VR=False, is_little_endian=True, stop_when=lambda tag, *_: tag.group != 2)
    if meta.get("TransferSyntaxUID") != uid.DeflatedExplicitVRLittleEndian:
        return 0
    inflater, size = zlib.decompressobj(-zlib.MAX_WBITS), 0
    while not inflater.eof and (chunk := stream.read(_DEFLATED_CHUNK_BYTES)):
        size += len(inflater.decompress(chunk))
        if size > _MAX_INFLATED_BYTES:
            raise InputError(f"it inflates to over the limit of {_MAX_INFLATED_BYTES:,} bytes; export it uncompressed")
    if not inflater.eof:
        raise InputError(CUT_SHORT)
    return size


def _read(stream: BinaryIO, stop_before_pixels: bool) -> pydicom.FileDataset:
    stream.seek(0)
    dataset = pydicom.dcmread(stream, stop_before_pixels=stop_before_pixels, force=True)
    if not dataset.file_meta.get("TransferSyntaxUID"):
        # Pixels are decoded by this UID, of which only the byte order matters in a file that has none.
        is_little_endian = all(getattr(element, "is_little_endian", True) for element in dataset.values())
        dataset.file_meta.TransferSyntaxUID = (
            uid.ImplicitVRLittleEndian if is_little_endian else uid.ExplicitVRBigEndian
        )
    return dataset
