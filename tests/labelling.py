"""Label files as labelling tools write them."""

import json

import nrrd
import numpy as np
import pydicom
from PIL import Image

from dgseg.data.check import check_cases, summarise
from dgseg.data.split import find_cases
from support import place

# The default of `support.save`.
AFFINE = np.diag([-1.4, -1.4, 3.0, 1.0])


def checked(data, task):
    """What `dgseg check` prints."""
    return summarise(check_cases(find_cases(data, task), task), task)


def moved(affine, voxels):
    """The affine of a crop that starts at these voxels."""
    result = affine.copy()
    result[:3, 3] += affine[:3, :3] @ voxels
    return result


def write_nrrd(path, values, segments=(), affine=AFFINE):
    """As 3D Slicer saves it. A segment is (name, value, layer), or only (name,); layers are the first axis."""
    *directions, origin = (np.diag([-1, -1, 1]) @ affine[:3]).T
    layers = [[np.nan] * 3] * (values.ndim - 3)
    header = {"space": "left-posterior-superior", "space directions": [*layers, *directions], "space origin": origin}
    for number, segment in enumerate(segments):
        fields = zip(("Name", "LabelValue", "Layer"), segment, strict=False)
        header |= {f"Segment{number}_{key}": str(value) for key, value in fields}
    nrrd.write(str(place(path)), values.astype(np.uint8), header, compression_level=1)
    return path


def write_datastore(studies, image, suffix, label_info):
    """The entry that MONAI Label makes when Slicer submits a label."""
    final = {"ext": suffix, "info": {"label_info": label_info, "name": image + suffix}}
    (studies / "datastore_v2.json").write_text(json.dumps({"objects": {image: {"labels": {"final": final}}}}))


def write_palette(path, values):
    picture = Image.fromarray(values)
    picture.putpalette([0, 0, 0, 128, 0, 0, 0, 128, 0, 128, 128, 0])
    picture.save(place(path))
    return path


def write_dicom_seg(path, series, regions, kind="BINARY"):
    """`regions` maps each segment's name to an (X, Y, Z) array on the series of `support.write_series`."""
    import highdicom
    from pydicom.sr.codedict import codes

    images = sorted(map(pydicom.dcmread, series.glob("IM*")), key=lambda image: image.ImagePositionPatient[2])
    for keyword in ("PatientBirthDate", "PatientSex", "AccessionNumber", "StudyID", "StudyDate", "StudyTime"):
        images[0].setdefault(keyword, None)
    segments = [
        highdicom.seg.SegmentDescription(number, name, codes.SCT.Organ, codes.SCT.Tissue, "MANUAL")
        for number, name in enumerate(regions, start=1)
    ]
    pixels = np.stack([region.T for region in regions.values()], axis=-1)
    identity = (highdicom.UID(), 300, highdicom.UID(), 1, "test", "test", "1", "0")
    highdicom.seg.Segmentation(images, pixels, kind, segments, *identity).save_as(place(path))
    return path
