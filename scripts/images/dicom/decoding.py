"""The stored pixels of one DICOM file, whatever its transfer syntax."""

import tempfile
from pathlib import Path

import numpy as np
import pydicom
from pydicom import uid

from ...errors import InputError
from ..lazy_itk import import_itk
from .jpeg_streams import stated_size
from .opening import is_compressed, read_whole

# MONAI Label needs pydicom 2, which keeps these functions elsewhere and leaves more to its caller.
_IS_PYDICOM_2 = pydicom.__version__.startswith("2.")
if _IS_PYDICOM_2:
    from pydicom.encaps import generate_pixel_data_frame
    from pydicom.pixel_data_handlers.util import apply_color_lut, convert_color_space
else:
    from pydicom.encaps import generate_frames
    from pydicom.pixels import apply_color_lut, convert_color_space

# pydicom needs further packages for the other syntaxes, which itk's GDCM has built in. But itk is slow to import.
_PYDICOM_SYNTAXES = [*uid.UncompressedTransferSyntaxes, uid.RLELossless]
if not _IS_PYDICOM_2:
    _PYDICOM_SYNTAXES.append(uid.JPEGBaseline8Bit)
_PIXEL_MODULE = (
    *("SamplesPerPixel", "PhotometricInterpretation", "PlanarConfiguration", "NumberOfFrames", "Rows", "Columns"),
    *("BitsAllocated", "BitsStored", "HighBit", "PixelRepresentation", "PixelData"),
)


def decode(file: Path) -> np.ndarray:
    """(frames, rows, columns, 1 or 3): grey values in which larger is brighter, or RGB. They are not rescaled."""
    try:
        dataset = read_whole(file)
        syntax, colours = dataset.file_meta.TransferSyntaxUID, dataset.PhotometricInterpretation
        frame_count = int(dataset.get("NumberOfFrames") or 1)
        if is_compressed(dataset) and syntax != uid.RLELossless:
            _check_compressed_frames(dataset, frame_count)
        stored = _by_pydicom(dataset) if syntax in _PYDICOM_SYNTAXES else _by_gdcm(file)
        stored = stored.reshape(frame_count, dataset.Rows, dataset.Columns, dataset.SamplesPerPixel)
        if colours == "PALETTE COLOR":
            return apply_color_lut(stored[..., 0], dataset)[..., :3]
    except MemoryError:
        raise
    except Exception as error:  # each decoder has errors of its own
        raise InputError(
            f"the pixels of {file.name} cannot be decoded: it is damaged, cut short or compressed in an unusual way; "
            "export it again, uncompressed"
        ) from error
    if colours == "MONOCHROME1":
        brightest_plus_darkest = -1 if dataset.get("PixelRepresentation") else 2**dataset.BitsStored - 1
        return brightest_plus_darkest - stored
    return stored


def _check_compressed_frames(dataset: pydicom.FileDataset, frame_count: int) -> None:
    if _IS_PYDICOM_2:
        frames = generate_pixel_data_frame(dataset.PixelData, frame_count)
    else:
        frames = generate_frames(dataset.PixelData, number_of_frames=frame_count)
    sizes = [stated_size(frame) for frame in frames]
    if len(sizes) < frame_count:
        raise ValueError("There are fewer frames than the header gives.")
    for rows, columns, bits in filter(None, sizes):
        if (rows, columns) != (dataset.Rows, dataset.Columns) or bits > dataset.BitsAllocated:
            raise ValueError("A frame is of another size than the header gives.")


def _by_pydicom(dataset: pydicom.FileDataset) -> np.ndarray:
    stored = dataset.pixel_array.astype(dataset.pixel_array.dtype.newbyteorder("="), copy=False)
    if _IS_PYDICOM_2 and dataset.PhotometricInterpretation.startswith("YBR_FULL"):
        return convert_color_space(stored, "YBR_FULL", "RGB")
    if _IS_PYDICOM_2 and "PixelData" in dataset:
        unused_bits = dataset.BitsAllocated - dataset.BitsStored
        return stored << unused_bits >> unused_bits
    return stored


def _by_gdcm(file: Path) -> np.ndarray:
    # GDCM gets the pixels alone. Given the rest, it would rescale all frames alike, and it stops at many real headers.
    dataset = read_whole(file)
    for tag in dataset.keys() - set(map(pydicom.tag.Tag, _PIXEL_MODULE)):
        del dataset[tag]
    dataset.SOPClassUID = dataset.file_meta.MediaStorageSOPClassUID = (
        uid.MultiFrameGrayscaleWordSecondaryCaptureImageStorage
    )
    if dataset.SamplesPerPixel == 1:
        dataset.PhotometricInterpretation = "MONOCHROME2"
    dataset.preamble = bytes(128)
    itk = import_itk()
    with tempfile.TemporaryDirectory() as folder:
        bare = Path(folder) / "pixels.dcm"
        dataset.save_as(bare)
        image_type = itk.VectorImage[itk.F, 3]
        reader = itk.ImageFileReader[image_type].New(FileName=str(bare), ImageIO=itk.GDCMImageIO.New())
        reader.Update()
        values = itk.array_from_image(reader.GetOutput())
    return values.astype(f"{'i' if dataset.PixelRepresentation else 'u'}{dataset.BitsAllocated // 8}")
