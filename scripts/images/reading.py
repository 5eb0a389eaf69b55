"""Reading scans, photographs and their labels."""

import logging
import re
from pathlib import Path
from typing import Any

import nibabel
import numpy as np
from PIL import ExifTags, Image, ImageOps

from ..errors import InputError, blaming
from .dicom.pixels import read_dicom
from .dicom.series import DicomSeries, only_series
from .lazy_itk import import_itk
from .names import ITK_SUFFIXES, NIBABEL_SUFFIXES, PHOTO_SUFFIXES, image_suffix
from .scan import LPS_TO_RAS, MAX_PHOTO_PIXELS, Scan, describe_shape, refuse_oversize

Source = Path | DicomSeries
_MM_PER_UNIT = {1: 1000.0, 3: 0.001}  # NIfTI's codes for metres and microns


# nibabel logs each header field that it repairs.
logging.getLogger("nibabel.global").setLevel(logging.ERROR)


def read_scan(source: Source) -> Scan:
    """Read a volume, a photograph, or a folder that holds one DICOM series."""
    with blaming(source):
        return _read(source)


def files_of(source: Source) -> list[Path]:
    """Every file whose content decides what `read_scan` returns."""
    if isinstance(source, DicomSeries):
        return list(source.files)
    if image_suffix(source) in (".mhd", ".nhdr"):
        detached = re.findall(r"(?im)^(?:ElementDataFile\s*=|data ?file:)\s*(.+?)\s*$", source.read_text("latin-1"))
        return [source, *(source.parent / name for name in detached if (source.parent / name).is_file())]
    if image_suffix(source) == ".hdr":
        return [source, *(file for file in map(source.with_suffix, (".img", ".IMG")) if file.is_file())]
    return [source]


def _read(source: Source) -> Scan:
    if isinstance(source, DicomSeries):
        return read_dicom(source)
    if source.is_dir():
        return read_dicom(only_series(source))
    if not source.exists():
        raise InputError("there is no such file")
    suffix = image_suffix(source)
    if suffix in NIBABEL_SUFFIXES:
        return _read_nifti(source)
    if suffix in ITK_SUFFIXES:
        return _read_itk(source, suffix)
    if suffix in PHOTO_SUFFIXES:
        return _read_photo(source)
    return read_dicom(only_series(source))


def _volume_shape(shape: tuple[int, ...]) -> tuple[int, ...]:
    refuse_oversize(shape)
    if len(shape) < 2 or 0 in shape or any(length > 1 for length in shape[3:]):
        raise InputError(f"its shape is {describe_shape(shape)}; one 3D volume is needed, not a series or channels")
    return (1, *shape, 1)[:4]


def _read_nifti(path: Path) -> Scan:
    image: Any = nibabel.load(path, mmap=False)
    shape, header = _volume_shape(image.shape), image.header
    if image.get_data_dtype().kind not in "iuf":
        raise InputError(f"its voxels are {header.get_value_label('datatype')}, not real numbers")
    affine = image.affine.copy()
    pixels = np.asarray(image.dataobj).reshape(shape)
    if not isinstance(header, nibabel.Nifti1Header):
        return Scan(pixels, affine, oriented=isinstance(image, nibabel.MGHImage))
    to_mm = np.diag([_MM_PER_UNIT.get(int(header["xyzt_units"]) % 8, 1.0)] * 3 + [1])
    oriented = bool(header["sform_code"] or header["qform_code"])
    qform = to_mm @ header.get_qform() if header["qform_code"] else None
    if qform is not None and np.allclose(qform, to_mm @ affine, atol=1e-3):
        qform = None
    return Scan(pixels, to_mm @ affine, header=header, oriented=oriented, qform=qform)


def _read_itk(path: Path, suffix: str) -> Scan:
    itk = import_itk()
    reader = itk.MetaImageIO.New() if suffix.startswith(".m") else itk.NrrdImageIO.New()
    reader.SetFileName(str(path))
    reader.ReadImageInformation()
    axes = range(reader.GetNumberOfDimensions())
    size = tuple(reader.GetDimensions(axis) for axis in axes)
    if reader.GetNumberOfComponents() > 1:
        size = (*(*size, 1)[:3], reader.GetNumberOfComponents())
    shape, affine = _volume_shape(size), np.eye(4)
    for axis in axes[:3]:
        direction = np.array(reader.GetDirection(axis))[:3]
        affine[: len(direction), axis] = direction * reader.GetSpacing(axis)
        affine[axis, 3] = reader.GetOrigin(axis)
    # `itk.imread` would look for a reader among all that itk has, whatever it is given.
    loader = itk.ImageFileReader[itk.Image[itk.F, len(axes)]].New(FileName=str(path), ImageIO=reader)
    loader.Update()
    oriented = suffix.startswith(".m") or reader.GetMetaDataDictionary().HasKey("NRRD_space")
    return Scan(itk.array_from_image(loader.GetOutput()).T.reshape(shape), LPS_TO_RAS @ affine, oriented=oriented)


def open_photo(path: Path) -> Image.Image:
    """The picture in a file, turned as a viewer shows it."""
    with Image.open(path) as stored:
        refuse_oversize(stored.size, MAX_PHOTO_PIXELS)
        if stored.format == "TIFF" and getattr(stored, "n_frames", 1) > 1:
            raise InputError("it holds several pages; one photograph is needed")
        return ImageOps.exif_transpose(stored)


def _read_photo(path: Path) -> Scan:
    photo = open_photo(path)
    pixels = (np.asarray(photo)[..., None] if photo.mode.startswith(("I", "F")) else _colours(photo)).T[..., None]
    with Image.open(path) as stored:
        turn = stored.getexif().get(ExifTags.Base.Orientation, 1)
    pixels = np.broadcast_to(pixels, (3, *pixels.shape[1:]))
    return Scan(pixels, np.eye(4), is_photo=True, exif_orientation=turn if turn in range(1, 9) else 1)


def _colours(photo: Image.Image) -> np.ndarray:
    if photo.has_transparency_data:
        # Transparent pixels can hide any colour; around a fundus they stand for the black surround.
        photo = Image.alpha_composite(Image.new("RGBA", photo.size, "black"), photo.convert("RGBA"))
    return np.asarray(photo.convert("RGB"))
