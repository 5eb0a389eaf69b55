"""Reading scans, photographs and their labels, whatever their format."""

from collections.abc import Callable
from pathlib import Path

from ..errors import InputError, blaming
from .dicom.pixels import read_dicom
from .dicom.series import DicomSeries, only_series
from .names import NIFTI_SUFFIXES, PHOTO_SUFFIXES, image_suffix
from .nifti import image_beside, read_header_and_image, read_mgh, read_nifti
from .nrrd_and_metaimage import data_files, read_metaimage, read_nrrd
from .photos import open_photo, read_photo
from .scan import Scan

__all__ = ["Source", "files_of", "open_photo", "read_scan"]

Source = Path | DicomSeries

_READERS: dict[str, Callable[[Path], Scan]] = {
    **dict.fromkeys(NIFTI_SUFFIXES, read_nifti),
    ".hdr": read_header_and_image,
    **dict.fromkeys((".mgz", ".mgh"), read_mgh),
    **dict.fromkeys((".seg.nrrd", ".nrrd", ".nhdr"), read_nrrd),
    **dict.fromkeys((".mha", ".mhd"), read_metaimage),
    **dict.fromkeys(PHOTO_SUFFIXES, read_photo),
}


def read_scan(source: Source) -> Scan:
    """Read a volume, a photograph, or a file or folder that holds one DICOM series."""
    with blaming(source):
        if isinstance(source, DicomSeries):
            return read_dicom(source)
        if not source.exists():
            raise InputError("there is no such file")
        if source.is_dir() or not image_suffix(source):
            return read_dicom(only_series(source))
        if not source.stat().st_size:
            raise InputError("it is empty. Copy or export it again")
        try:
            return _READERS[image_suffix(source)](source)
        except PermissionError:
            raise InputError("you are not allowed to read it. Change its permissions") from None


def files_of(source: Source) -> list[Path]:
    """Every file whose content decides what `read_scan` returns."""
    if isinstance(source, DicomSeries):
        return list(source.files)
    if image_suffix(source) in (".mhd", ".nhdr"):
        return [source, *(file for file in data_files(source) if file.is_file())]
    if image_suffix(source) == ".hdr" and (image := image_beside(source)):
        return [source, image]
    return [source]
