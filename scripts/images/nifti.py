"""Reading NIfTI, and its relatives Analyze and FreeSurfer's MGH."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any

import nibabel
import numpy as np
from nibabel.freesurfer import mghformat
from nibabel.spatialimages import HeaderDataError

from ..errors import InputError
from .scan import Scan, describe_shape, volume_shape
from .voxels import CUT_SHORT, GZIP_MAGIC, Packing, read_voxels, skip, unpacking

_MM_PER_UNIT = {1: 1000.0, 3: 0.001}  # NIfTI's codes for metres and microns
_SPACE_UNIT_CODES = 8  # the time unit is stored in multiples of this
_BZIP2_MAGIC = b"BZh"
_SAME_GRID_MM = 1e-3
_SAME_SIZE_SHARE = 0.01
# Registration turns a scan's sform away from its qform, but not by half a right angle.
_SAME_DIRECTION_COSINE = 0.7
# nibabel logs each header field that it repairs. This logger is ours alone, and says nothing.
_SILENT = logging.Logger("nibabel repairs", level=logging.CRITICAL + 1)


def read_nifti(path: Path) -> Scan:
    with _opened(path) as stream:
        header = _read_header(stream)
        start = max(header.get_data_offset(), header.single_vox_offset if _is_nifti(header) else 0)
        pixels = _read_pixels(stream, path, header, start - header.sizeof_hdr)
    return _as_scan(pixels, header)


def read_header_and_image(path: Path) -> Scan:
    """NIfTI or Analyze as two files."""
    with _opened(path) as stream:
        header = _read_header(stream)
    if (image := image_beside(path)) is None:
        raise InputError(f"its voxels belong in {path.stem}.img, which is missing. Put that file beside it")
    with _opened(image) as stream:
        return _as_scan(_read_pixels(stream, image, header, header.get_data_offset()), header)


def image_beside(header: Path) -> Path | None:
    candidates = (header.with_suffix(suffix) for suffix in (".img", ".IMG", ".img.gz"))
    return next((file for file in candidates if file.is_file()), None)


def read_mgh(path: Path) -> Scan:
    with _opened(path) as stream:
        block = stream.read(mghformat.DATA_OFFSET)
        if len(block) < mghformat.DATA_OFFSET:
            raise InputError(CUT_SHORT)
        header: Any = mghformat.MGHHeader(block[: mghformat.header_dtype.itemsize], check=False)
        pixels = _read_pixels(stream, path, header, gap=0)
    return Scan(pixels, header.get_affine().astype(float))


@contextmanager
def _opened(path: Path) -> Iterator[IO[bytes]]:
    """Browsers unpack a download and keep its name, so the first bytes decide."""
    with path.open("rb") as file:
        start = file.peek()
        packing: Packing = "deflate" if start.startswith(GZIP_MAGIC) else "raw"
        packing = "bzip2" if start.startswith(_BZIP2_MAGIC) else packing
        # An .img file has no header, so its first voxels can look like anything.
        with unpacking(file, "raw" if path.suffix.lower() == ".img" else packing) as stream:
            yield stream


def _read_header(stream: IO[bytes]) -> Any:
    block = stream.read(nibabel.Nifti1Header.sizeof_hdr)
    if len(block) < nibabel.Nifti1Header.sizeof_hdr:
        raise InputError(f"it has no whole NIfTI header, so {CUT_SHORT}")
    kind: Any = nibabel.Nifti1Header if nibabel.Nifti1Header.may_contain_header(block) else nibabel.Spm2AnalyzeHeader
    if nibabel.Nifti2Header.may_contain_header(block.ljust(nibabel.Nifti2Header.sizeof_hdr)):
        kind = nibabel.Nifti2Header
        block += stream.read(kind.sizeof_hdr - len(block))
    if not kind.may_contain_header(block):
        raise InputError("it does not begin with a NIfTI header. Export it again, or give it its format's suffix")
    header = kind(block, check=False)
    voxel_sizes = header["pixdim"][1:4].copy()
    try:
        header.check_fix(logger=_SILENT)
    except HeaderDataError as error:
        raise InputError(f"its header is damaged ({error}). Export it again") from None
    # nibabel turns a missing voxel size into 1 mm, which would pass for a measurement.
    header["pixdim"][1:4] = np.abs(voxel_sizes)
    return header


def _read_pixels(stream: IO[bytes], file: Path, header: Any, gap: int) -> np.ndarray:
    shape = volume_shape(tuple(map(int, header.get_data_shape())))
    if header.get_data_dtype().kind not in "iuf":
        raise InputError(
            f"its voxels are {header.get_value_label('datatype')}, not real numbers. Export it as one grey volume"
        )
    slope, intercept = header.get_slope_inter()

    def rescale(stored: np.ndarray) -> np.ndarray:
        return stored.astype(float) * slope + (intercept or 0)

    is_scaled = slope is not None and (slope != 1 or bool(intercept))
    skip(stream, gap)
    return read_voxels(stream, file, shape, header.get_data_dtype(), rescale if is_scaled else None)


def _is_nifti(header: Any) -> bool:
    return isinstance(header, nibabel.Nifti1Header)


def _as_scan(pixels: np.ndarray, header: Any) -> Scan:
    is_given = header["pixdim"][1:4] > 0
    header["pixdim"][1:4] = np.where(is_given, header["pixdim"][1:4], 1)
    has_sform = _is_nifti(header) and header["sform_code"]
    is_lost = not has_sform and not is_given[np.array(pixels.shape[1:]) > 1].all()
    doubts = ["the header lacks a voxel size, so 1 mm was assumed"] if is_lost else []
    if not _is_nifti(header):
        return Scan(pixels, header.get_best_affine(), oriented=False, doubts=tuple(doubts))
    mm = _MM_PER_UNIT.get(int(header["xyzt_units"]) % _SPACE_UNIT_CODES, 1.0)
    to_mm = np.diag([mm, mm, mm, 1])
    affine, qform = to_mm @ header.get_best_affine(), None
    if has_sform and np.isfinite(affine).all():
        qform = _second_grid(header, to_mm, affine)
        doubts += _two_sizes(
            affine, header["pixdim"][1:4] * mm, is_given, "qform" if header["qform_code"] else "pixdim"
        )
        doubts += [] if qform is None else _two_orientations(affine, qform)
    oriented = bool(has_sform or header["qform_code"])
    return Scan(pixels, affine, header=header, oriented=oriented, doubts=tuple(doubts), qform=qform)


def _second_grid(header: Any, to_mm: np.ndarray, sform: np.ndarray) -> np.ndarray | None:
    # A qform that is no rotation cannot mislead anyone: no program can use it.
    with suppress(ValueError, HeaderDataError):
        qform = to_mm @ header.get_qform()
        if header["qform_code"] and np.isfinite(qform).all() and not np.allclose(qform, sform, 0, _SAME_GRID_MM):
            return qform
    return None


def _two_sizes(sform: np.ndarray, sizes: np.ndarray, is_given: np.ndarray, field: str) -> list[str]:
    steps = np.linalg.norm(sform[:3, :3], axis=0)
    # With a tilted gantry, converters store the distance between slices, which is less than the slanted step.
    distances = np.abs(np.linalg.qr(sform[:3, :3]).R.diagonal())
    if any(
        np.allclose(sizes[is_given], found[is_given], rtol=_SAME_SIZE_SHARE, atol=0) for found in (steps, distances)
    ):
        return []
    return [
        f"the header gives two voxel sizes, {describe_shape(tuple(steps))} mm (sform, which was used) and "
        f"{describe_shape(tuple(sizes))} mm ({field}); correct the wrong one, or convert the scan again"
    ]


def _two_orientations(sform: np.ndarray, qform: np.ndarray) -> list[str]:
    first, second = sform[:3, :3], qform[:3, :3]
    lengths = np.linalg.norm(first, axis=0) * np.linalg.norm(second, axis=0)
    if ((first * second).sum(axis=0) >= _SAME_DIRECTION_COSINE * lengths).all():
        return []
    used, other = ("".join(code or "?" for code in nibabel.aff2axcodes(form)) for form in (sform, qform))
    is_mirrored = np.linalg.det(first) * np.linalg.det(second) < 0
    return [
        f"the header gives two {'handednesses' if is_mirrored else 'orientations'}, {used} (sform, which was used) and "
        f"{other} (qform), so the scan may be {'mirrored' if is_mirrored else 'turned'}; correct the wrong one, or "
        "convert the scan again"
    ]
