"""Helpers that the tests share."""

import csv
import subprocess
import sys
from pathlib import Path

import nibabel
import numpy as np
import pytest
import torch
from PIL import Image, ImageDraw, ImageFilter

from dgseg.cli.main import main
from dgseg.data.synthetic import SITES, draw_case

REPO = Path(__file__).resolve().parents[1]
SAMPLE_DATA = REPO.parent / "shared" / "data"
needs_sample_data = pytest.mark.skipif(not SAMPLE_DATA.is_dir(), reason="the real sample data is not here")

# A small network, no download, and the same arithmetic on every CPU.
SMALL = (
    *("--encoder_weights", "none", "--learning_rate", "0.003", "--pixel_mm", "2.0", "--patch", "48"),
    *("--batch_size", "6", "--precision", "float32"),
    *("--network_def::encoder_width", "8", "--network_def::decoder_widths", "[16,16,8]"),
)
BRIEF = (*SMALL, "--epochs", "1", "--steps_per_epoch", "3")


def dgseg(*arguments):
    main([str(argument) for argument in arguments])


def dgseg_error(*arguments):
    """The message of a command that must fail."""
    with pytest.raises(SystemExit) as stopped:
        dgseg(*arguments)
    assert str(stopped.value.code).startswith("error: ")
    return stopped.value.code


def python(*arguments, cwd=REPO, check=True, executable=sys.executable):
    done = subprocess.run([executable, *map(str, arguments)], cwd=cwd, capture_output=True, text=True)
    assert not (check and done.returncode), done.stdout + done.stderr
    return done


def rows(path):
    with path.open(newline="", encoding="utf-8") as stream:
        return list(csv.DictReader(stream))


def cases(output):
    return {row["case"]: row for row in rows(output / "cases.csv")}


def voxels(path):
    return np.asarray(nibabel.load(path).dataobj)


def weights(bundle):
    return torch.load(bundle / "models" / "model.pt", weights_only=True)


def same_weights(first, second):
    return first.keys() == second.keys() and all(torch.equal(first[name], second[name]) for name in first)


def overlap(first, second):
    return 2 * np.sum((first > 0) & (second > 0)) / (np.sum(first > 0) + np.sum(second > 0))


def place(path):
    path.parent.mkdir(parents=True, exist_ok=True)
    return path


def save(path, array, affine=None):
    affine = np.diag([-1.4, -1.4, 3.0, 1.0]) if affine is None else affine
    nibabel.save(nibabel.Nifti1Image(array, affine), place(path))
    return path


def phantom(seed=99):
    """An image and its mask, for the default affine of `save`: not square, and not centred."""
    image, mask = draw_case(SITES["site_b"], np.random.default_rng(seed))
    return image[9:, :-14], mask[9:, :-14]


def eye(seed, size=(120, 100)):
    """A drawn fundus crop and its mask: 0 background, 1 rim, 2 cup."""
    random = np.random.default_rng(seed)
    centre, radius = np.array(size) / 2 + random.uniform(-9, 9, 2), random.uniform(22, 30)
    mask = Image.new("L", size)
    for value, share in ((1, 1.0), (2, random.uniform(0.45, 0.65))):
        ImageDraw.Draw(mask).ellipse([*(centre - share * radius), *(centre + share * radius)], fill=value)
    colours = np.array([(130, 55, 25), (205, 130, 60), (250, 220, 150)])[np.asarray(mask)]
    noisy = (colours + random.normal(0, 9, colours.shape)).clip(0, 255).astype(np.uint8)
    return Image.fromarray(noisy).filter(ImageFilter.GaussianBlur(1)), np.asarray(mask)


def write_dofe(root, per_part=3):
    """The layout and mask values of DoFE's download."""
    for domain in range(1, 4):
        for offset, part in enumerate(("train", "test")):
            for number in range(per_part):
                photo, mask = eye(100 * domain + 10 * offset + number)
                folder = root / "Fundus" / f"Domain{domain}" / part / "ROIs"
                photo.save(place(folder / "image" / f"{part}{number}.png"))
                grey = Image.fromarray(np.array([255, 128, 0], np.uint8)[mask])
                grey.convert("RGB").save(place(folder / "mask" / f"{part}{number}.png"))
    return root


def write_series(folder, image, prefix="", number=1, order=None, directions=(1, 0, 0, 0, 1, 0), **fields):
    """An MR series on the grid of `save`'s default affine, as extensionless files."""
    import pydicom
    from pydicom.uid import ExplicitVRLittleEndian, MRImageStorage, generate_uid

    study, series, frame = generate_uid(entropy_srcs=["study"]), generate_uid(), generate_uid(entropy_srcs=["frame"])
    order = list(range(image.shape[2])) if order is None else order
    for instance, index in enumerate(order):
        header = pydicom.Dataset()
        header.file_meta = pydicom.dataset.FileMetaDataset()
        header.file_meta.TransferSyntaxUID = ExplicitVRLittleEndian
        header.update(
            {
                "SOPClassUID": MRImageStorage,
                "SOPInstanceUID": generate_uid(),
                "Modality": "MR",
                "StudyInstanceUID": study,
                "SeriesInstanceUID": series,
                "FrameOfReferenceUID": frame,
                "PatientName": "Private^Patient",
                "PatientID": "PRIVATE123",
                "SeriesNumber": number,
                "ScanningSequence": "SE",
                "EchoTime": 104,
                "RepetitionTime": 4500,
                "InstanceNumber": instance,
                "ImageOrientationPatient": list(directions),
                "ImagePositionPatient": (np.cross(directions[:3], directions[3:]) * 3.0 * index).tolist(),
                "PixelSpacing": [1.4, 1.4],
                "SliceThickness": 3.0,
                **fields,
            }
        )
        header.set_pixel_data(np.ascontiguousarray(image[..., index].T.astype(np.uint16)), "MONOCHROME2", 16)
        header.save_as(place(folder / f"{prefix}IM{instance}"), enforce_file_format=True)
    return folder
