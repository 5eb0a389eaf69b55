"""Reading NRRD and MetaImage.

itk gives the geometry. It tests no checksum, fills in what a short file lacks and prints its complaints, so the usual
kinds of voxel data are read without it.
"""

import math
import re
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

import nrrd
import numpy as np

from ..errors import InputError
from .lazy_itk import import_itk
from .scan import LPS_TO_RAS, Scan, describe_shape, refuse_oversize, volume_shape
from .voxels import CUT_SHORT, Packing, read_voxels, skip, unpacking

_MAX_HEADER_BYTES = 1 << 22
_VOXELS_END_THE_FILE = -1
_NRRD_PACKINGS: dict[str, Packing] = {
    "raw": "raw",
    "gzip": "deflate",
    "gz": "deflate",
    "bzip2": "bzip2",
    "bz2": "bzip2",
}
_METAIMAGE_TYPES = {
    "MET_CHAR": "i1",
    "MET_SHORT": "i2",
    "MET_INT": "i4",
    "MET_LONG": "i4",
    "MET_LONG_LONG": "i8",
    "MET_UCHAR": "u1",
    "MET_USHORT": "u2",
    "MET_UINT": "u4",
    "MET_ULONG": "u4",
    "MET_ULONG_LONG": "u8",
    "MET_FLOAT": "f4",
    "MET_DOUBLE": "f8",
}
_DATA_FILE_LINE = re.compile(rb"(?im)^(?:ElementDataFile\s*=|data ?file:)[ \t]*(.*?)[ \t]*\r?(?:\n|\Z)")


@dataclass(frozen=True)
class _Storage:
    """How a header says that its voxels are stored.

    Attributes:
        packing: None for what only itk reads, such as voxels written as text.
        start: where the header ends.
        gap: the bytes before the first voxel.
    """

    shape: tuple[int, ...]
    dtype: np.dtype
    packing: Packing | None
    start: int
    gap: int


def read_nrrd(path: Path) -> Scan:
    voxels = _read_flat(path, _nrrd_storage(path))
    reader = import_itk().NrrdImageIO.New()
    pixels, affine = _on_grid(voxels, reader, path)
    return Scan(pixels, affine, oriented=reader.GetMetaDataDictionary().HasKey("NRRD_space"))


def read_metaimage(path: Path) -> Scan:
    voxels = _read_flat(path, _metaimage_storage(path))
    return Scan(*_on_grid(voxels, import_itk().MetaImageIO.New(), path))


def data_files(header: Path) -> list[Path]:
    """The files that hold the voxels, if the header's own file does not."""
    text = _head(header)
    line = _DATA_FILE_LINE.search(text)
    name = line[1].decode(errors="surrogateescape") if line else "LOCAL"
    if line is None or name.upper() == "LOCAL":
        return []
    if name.split()[:1] == ["LIST"]:
        names = text[line.end() :].decode(errors="surrogateescape").splitlines()
    elif numbered := re.fullmatch(r"(.*%0?\d?d\S*) +(\d{1,4}) +(\d{1,4}) +(-?[1-9]\d*)( +\d)?", name):
        first, last, step = map(int, numbered.group(2, 3, 4))
        names = [numbered[1] % number for number in range(first, last + int(np.sign(step)), step)]
    else:
        names = [name]
    return [header.parent / name.strip() for name in names if name.strip()]


def _head(path: Path) -> bytes:
    """The header, which ends at an empty line in NRRD."""
    with path.open("rb") as stream:
        text = stream.read(_MAX_HEADER_BYTES)
    return re.split(rb"\r?\n\r?\n", text, maxsplit=1)[0] if text.startswith(b"NRRD") else text


def _nrrd_storage(path: Path) -> _Storage:
    if not _head(path).startswith(b"NRRD"):
        raise InputError("it does not begin with an NRRD header. Export it again, or give it its format's suffix")
    with path.open("rb") as stream:
        try:
            # pynrrd drops what is not ASCII, and takes a stream of lines.
            header = nrrd.read_header(iter(lambda: stream.readline(_MAX_HEADER_BYTES), b""))
            shape, dtype = tuple(header["sizes"].tolist()), nrrd.reader._determine_datatype(header)
            packing = _NRRD_PACKINGS.get(header["encoding"].lower())
        except (nrrd.NRRDError, KeyError, ValueError):
            raise InputError(f"its header is incomplete, so it is damaged or {CUT_SHORT}") from None
        skips_lines = header.get("line skip") or header.get("lineskip")
        gap = header.get("byte skip", header.get("byteskip", 0))
        return _Storage(shape, dtype, None if skips_lines else packing, stream.tell(), gap)


def _metaimage_storage(path: Path) -> _Storage:
    text = _head(path)
    last_line = _DATA_FILE_LINE.search(text)
    start = last_line.end() if last_line else 0
    header = dict(re.findall(r"(?m)^\s*(\w+)\s*[=:][ \t]*(.*?)\s*$", text[:start].decode("latin-1")))

    def is_true(*keys: str) -> bool:
        return any(header.get(key, "").startswith(("T", "t", "1")) for key in keys)

    try:
        shape = tuple(map(int, header["DimSize"].split()))[: int(header["NDims"])]
        byte_order = ">" if is_true("BinaryDataByteOrderMSB", "ElementByteOrderMSB") else "<"
        dtype = np.dtype(byte_order + _METAIMAGE_TYPES[header["ElementType"].removesuffix("_ARRAY")])
        channels, gap = int(header.get("ElementNumberOfChannels", 1)), int(header.get("HeaderSize", 0))
    except (KeyError, ValueError):
        raise InputError(f"it has no whole MetaImage header, so it is damaged or {CUT_SHORT}") from None
    packing: Packing = "deflate" if is_true("CompressedData") else "raw"
    is_text = "BinaryData" in header and not is_true("BinaryData")
    # A MetaImage counts its gap before unpacking, and from the file's start.
    needs_itk = is_text or (gap != 0 and (packing != "raw" or not data_files(path)))
    return _Storage(_with_channels(shape, channels), dtype, None if needs_itk else packing, start, gap)


def _with_channels(shape: tuple[int, ...], channels: int) -> tuple[int, ...]:
    return (*(*shape, 1)[:3], channels) if channels > 1 else shape


def _read_flat(path: Path, storage: _Storage) -> np.ndarray | None:
    """The voxels in the order of the file, or None if they are stored in a way that is left to itk."""
    refuse_oversize(storage.shape)
    if min(storage.shape, default=0) < 1:
        raise InputError(f"its header gives the size {describe_shape(storage.shape)}. Export it again")
    count, files = math.prod(storage.shape), data_files(path)
    for file in files:
        if not file.is_file():
            raise InputError(f"its voxels belong in {file.name}, which is missing. Put that file beside it")
    if storage.packing is None:
        if sum(file.stat().st_size for file in files or [path]) < count:
            raise InputError(f"it has fewer voxels than its header promises, so {CUT_SHORT}")
        return None
    if not files:
        with path.open("rb") as stream:
            stream.seek(storage.start)
            return _read_part(stream, path, storage, count)
    parts = []
    for file in files:
        try:
            with file.open("rb") as stream:
                parts.append(_read_part(stream, file, storage, count // len(files)))
        except InputError as error:
            raise InputError(f"in {file.name}, {error}") from None
    return parts[0] if len(parts) == 1 else np.concatenate(parts)


def _read_part(stream: IO[bytes], file: Path, storage: _Storage, count: int) -> np.ndarray:
    gap = storage.gap
    if gap == _VOXELS_END_THE_FILE:
        gap = max(0, file.stat().st_size - stream.tell() - count * storage.dtype.itemsize)
    with unpacking(stream, storage.packing or "raw") as unpacked:
        skip(unpacked, gap)
        return read_voxels(unpacked, file, (count,), storage.dtype)


def _on_grid(voxels: np.ndarray | None, reader: Any, path: Path) -> tuple[np.ndarray, np.ndarray]:
    """A scan's pixels and affine."""
    reader.SetFileName(str(path))
    try:
        reader.ReadImageInformation()
    except RuntimeError as error:
        cause = str(error).strip().splitlines()[-1]
        raise InputError(f"its header cannot be understood ({cause}). Export it again") from None
    size = tuple(reader.GetDimensions(axis) for axis in range(reader.GetNumberOfDimensions()))
    shape, affine = volume_shape(_with_channels(size, reader.GetNumberOfComponents())), np.eye(4)
    for axis in range(min(3, len(size))):
        direction = np.array(reader.GetDirection(axis))[:3]
        affine[: len(direction), axis] = direction * reader.GetSpacing(axis)
        affine[axis, 3] = reader.GetOrigin(axis)
    voxels = _read_with_itk(reader, path) if voxels is None else voxels
    return voxels.reshape(shape, order="F"), LPS_TO_RAS @ affine


def _read_with_itk(reader: Any, path: Path) -> np.ndarray:
    itk = import_itk()
    # `itk.imread` would look for a reader among all that itk has, whatever it is given.
    loader = itk.ImageFileReader[itk.Image[itk.F, reader.GetNumberOfDimensions()]]
    loader = loader.New(FileName=str(path), ImageIO=reader)
    loader.Update()
    return itk.array_from_image(loader.GetOutput()).ravel()
