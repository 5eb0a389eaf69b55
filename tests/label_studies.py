"""Generated images for the servers, and what a training made of their labels."""

import json

import nibabel
import numpy as np
from PIL import ExifTags, Image
from scipy import ndimage

from dgseg.data.cases import read_mask
from dgseg.images.reading import read_scan
from dgseg.model.folder import find_model
from support import eye, phantom, place

KIDNEY_TASK = "task: {name: renal, labels: {kidney: 1, tumour: [2, 3], cyst: 4}}"
KIDNEY_VALUES, FUNDUS_VALUES = {"kidney": 1, "tumour": 2, "cyst": 4}, {"rim": 1, "cup": 2}
# The turn that stores an upright picture, for each EXIF orientation that is tried.
STORING_TURNS = {2: Image.Transpose.FLIP_LEFT_RIGHT, 6: Image.Transpose.ROTATE_90, 7: Image.Transpose.TRANSVERSE}


def kidney(seed):
    """An image and its mask: a grey organ that holds a dark tumour and a bright cyst."""
    surroundings, organ = phantom(seed)
    offsets = np.moveaxis(np.indices(organ.shape), 0, -1) - ndimage.center_of_mass(organ)
    mask = organ.copy()
    for value, side in ((2, -9), (4, 9)):
        mask[np.linalg.norm((offsets - (side, 0, 0)) / (7, 9, 4), axis=-1) < 1] = value
    image = np.array([400, 900, 0, 0, 1600])[mask] + 0.2 * surroundings
    return image.astype(np.float32), mask


def save_with_two_grids(path, image, sform_code):
    """The sform lies 12 mm beside the qform. ITK takes it only if its code is "scanner"."""
    qform = np.diag([-1.4, -1.4, 3.0, 1.0])
    volume = nibabel.Nifti1Image(image, None)
    volume.set_qform(qform, "scanner")
    volume.set_sform(nibabel.affines.from_matvec(qform[:3, :3], (12, 0, 0)), sform_code)
    nibabel.save(volume, place(path))


def save_turned_eye(path, seed, orientation, size=(120, 100)):
    tags = Image.Exif()
    tags[ExifTags.Base.Orientation] = orientation
    eye(seed, size)[0].transpose(STORING_TURNS[orientation]).save(place(path), exif=tags, dpi=(300, 300))


def as_stored(picture, orientation):
    """An upright mask as (X, Y, 1) on the pixels of `save_turned_eye`'s file."""
    return np.asarray(picture.transpose(STORING_TURNS[orientation]) if orientation != 1 else picture).T[..., None]


def label_for_training(image, model):
    (label,) = (image.parent / "labels" / "final").glob(f"{image.name.split('.')[0]}.*")
    return read_mask(label, read_scan(image), find_model(model).plan.task)


def cases_of_last_run(bundle):
    split = json.loads((max((bundle / "runs").iterdir()) / "run.json").read_text())["split"]
    return len(split["train"] + split["validation"])
