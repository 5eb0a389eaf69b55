"""DICOM files as scanners write them. Works with pydicom 2 and 3."""

import copy
import io

import numpy as np
import pydicom
from PIL import Image
from pydicom import Dataset, uid
from pydicom.encaps import encapsulate

AXIAL, SAGITTAL, CORONAL = (1, 0, 0, 0, 1, 0), (0, 1, 0, 0, 0, -1), (1, 0, 0, 0, 0, -1)
# Not square, and with pixels that are not square, so that a swap of axes shows.
VOXELS = np.random.default_rng(0).integers(1, 4000, (20, 18, 12)).astype(np.uint16)
AFFINE = np.array([[-0.5, 0, 0, 30], [0, -0.75, 0, 20], [0, 0, 3, -10], [0, 0, 0, 1]])
PICTURE = np.random.default_rng(1).integers(0, 256, (18, 20, 3)).astype(np.uint8)
_GROUPS = {
    "PlanePositionSequence": ["ImagePositionPatient"],
    "PlaneOrientationSequence": ["ImageOrientationPatient"],
    "PixelMeasuresSequence": ["PixelSpacing", "SliceThickness"],
    "PixelValueTransformationSequence": ["RescaleSlope", "RescaleIntercept"],
    "FrameContentSequence": ["StackID"],
    "MREchoSequence": ["EffectiveEchoTime"],
    "MRTimingAndRelatedParametersSequence": ["RepetitionTime"],
    "MRImageFrameTypeSequence": ["FrameType", "ComplexImageComponent", "AcquisitionContrast"],
    "MRModifierSequence": ["InversionRecovery"],
    "MRDiffusionSequence": ["DiffusionBValue"],
}


def dataset(**fields):
    """A field of None is left out."""
    item = Dataset()
    item.update({keyword: value for keyword, value in fields.items() if value is not None})
    return item


def image(pixels, **fields):
    """One file with (rows, columns) or (rows, columns, 3) pixels."""
    is_colour, bits = pixels.ndim == 3, 8 * pixels.itemsize
    defaults = {
        "SOPClassUID": uid.MRImageStorage,
        "SOPInstanceUID": uid.generate_uid(),
        "StudyInstanceUID": "1.2.3",
        "SeriesInstanceUID": "1.2.3.4",
        "SeriesNumber": 4,
        "PatientName": "Private",
        "PatientID": "PRIVATE123",
        "Rows": pixels.shape[0],
        "Columns": pixels.shape[1],
        "SamplesPerPixel": 3 if is_colour else 1,
        "PlanarConfiguration": 0 if is_colour else None,
        "PhotometricInterpretation": "RGB" if is_colour else "MONOCHROME2",
        "BitsAllocated": bits,
        "BitsStored": bits,
        "HighBit": fields.get("BitsStored", bits) - 1,
        "PixelRepresentation": int(pixels.dtype.kind == "i"),
        "PixelData": pixels.tobytes(),
    }
    return dataset(**defaults | fields)


def photograph(pixels=PICTURE, **fields):
    return image(pixels, **{"SOPClassUID": uid.OphthalmicPhotography8BitImageStorage, "Modality": "OP"} | fields)


def slices(voxels=VOXELS, directions=AXIAL, **fields):
    """An axial T2 series on the grid of `AFFINE`."""
    normal = np.cross(directions[:3], directions[3:])
    defaults = {
        "Modality": "MR",
        "FrameOfReferenceUID": "1.2.3.9",
        "ImageType": ["ORIGINAL", "PRIMARY", "M"],
        "ScanningSequence": "SE",
        "EchoTime": 104,
        "RepetitionTime": 4500,
        "ImageOrientationPatient": [round(float(value), 6) for value in directions],
        "PixelSpacing": [0.75, 0.5],
        "SliceThickness": 3,
    }
    places = [((-30, -20, -10) + 3.0 * index * normal).round(6).tolist() for index in range(voxels.shape[2])]
    return [
        image(voxels[..., index].T, **defaults | {"InstanceNumber": index + 1, "ImagePositionPatient": place} | fields)
        for index, place in enumerate(places)
    ]


def enhanced(items, share=True, **fields):
    """These slices as one multi-frame file. With `share`, groups that are equal in all frames are stored once."""
    items = copy.deepcopy(items)
    for item in items:
        item.EffectiveEchoTime, item.FrameType = float(item.EchoTime), item.ImageType
    shared, per_frame = Dataset(), [Dataset() for _ in items]
    for group, keywords in _GROUPS.items():
        values = [dataset(**{keyword: item.get(keyword) for keyword in keywords}) for item in items]
        is_shared = share and all(value == values[0] for value in values)
        for target, value in zip([shared] if is_shared else per_frame, values, strict=False):
            if value:
                setattr(target, group, [value])
    whole = items[0]
    whole.PixelData = b"".join(item.PixelData for item in items)
    for keyword in ("EchoTime", "ScanningSequence", *(name for names in _GROUPS.values() for name in names)):
        whole.pop(keyword, None)
    whole.SOPClassUID, whole.NumberOfFrames = uid.EnhancedMRImageStorage, len(items)
    whole.SharedFunctionalGroupsSequence, whole.PerFrameFunctionalGroupsSequence = [shared], per_frame
    whole.update(fields)
    return whole


def not_an_image(class_uid, modality, **fields):
    identity = {"SOPInstanceUID": uid.generate_uid(), "SeriesInstanceUID": "1.2.3.4", "SeriesNumber": 4}
    return dataset(SOPClassUID=class_uid, Modality=modality, **identity | fields)


def put_unchecked(item, keyword, stored):
    """Store bytes that pydicom would not let into this element."""
    tag = pydicom.tag.Tag(keyword)
    vr = pydicom.datadict.dictionary_VR(tag)
    item[tag] = pydicom.DataElement(tag, vr, stored.decode(), already_converted=True)


def compressed(item, frames, syntax, **options):
    """`item` with these frames, encoded by Pillow, as its pixels."""
    streams = [io.BytesIO() for _ in frames]
    for frame, stream in zip(frames, streams, strict=True):
        Image.fromarray(frame).save(stream, "JPEG" if syntax == uid.JPEGBaseline8Bit else "JPEG2000", **options)
    item.PixelData = encapsulate([stream.getvalue() for stream in streams])
    item["PixelData"].VR, item["PixelData"].is_undefined_length = "OB", True
    return item


def write(path, item, syntax=uid.ExplicitVRLittleEndian, bare=False):
    """With `bare`, there is no preamble and no file meta information."""
    path.parent.mkdir(parents=True, exist_ok=True)
    if not bare:
        item.preamble, item.file_meta = bytes(128), pydicom.dataset.FileMetaDataset()
        item.file_meta.TransferSyntaxUID, item.file_meta.MediaStorageSOPClassUID = syntax, item.SOPClassUID
    if pydicom.__version__ < "3":
        item.is_little_endian, item.is_implicit_VR = syntax.is_little_endian, syntax.is_implicit_VR
        pydicom.dcmwrite(path, item)
    else:
        pydicom.dcmwrite(path, item, little_endian=syntax.is_little_endian, implicit_vr=syntax.is_implicit_VR)
    return path


def write_all(folder, items, name="{:03}.dcm", **options):
    for number, item in enumerate(items):
        write(folder / name.format(number), item, **options)
    return folder
