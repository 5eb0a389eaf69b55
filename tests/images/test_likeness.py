"""Copies of an image are recognised, and other images are not."""

import io
import json

import numpy as np
import pytest
from PIL import Image, ImageDraw
from scipy import ndimage

from dgseg.images.likeness import copies_among, is_copy, likeness
from dgseg.images.reading import read_scan
from dgseg.images.scan import Scan
from dgseg.model.provenance import Provenance
from support import REPO, SAMPLE_DATA, eye, needs_sample_data, phantom

IMAGE = phantom()[0].astype(float)


def of_volume(voxels, zoom=(1, 1, 1)):
    voxels = voxels if zoom == (1, 1, 1) else ndimage.zoom(voxels, zoom, order=1)
    return likeness(Scan(voxels[None], np.diag([*np.divide((1.4, 1.4, 3), zoom), 1])))


def of_photo(photo, quality=90):
    content = io.BytesIO()
    photo.save(content, "JPEG", quality=quality)
    return likeness(Scan(np.asarray(Image.open(content).convert("RGB")).T[..., None], np.eye(4), is_photo=True))


def retina(seed, contrast=45):
    noise = np.random.default_rng(seed).standard_normal((300, 400))
    texture = sum(ndimage.gaussian_filter(noise, blur) * blur for blur in (3, 6, 12))
    grey = (128 + contrast * texture / texture.std()).clip(0, 255)
    return Image.fromarray((grey[..., None] * (1, 0.6, 0.3)).astype(np.uint8))


PHOTO = retina(0)
VOLUME_COPIES = {
    "z-scored": lambda: of_volume((IMAGE - IMAGE.mean()) / IMAGE.std()),
    "8-bit window": lambda: of_volume((IMAGE / 9).clip(60, 255).astype(np.uint8)),
    "negative": lambda: of_volume(-IMAGE),
    "resampled": lambda: of_volume(IMAGE, (0.7, 0.7, 2)),
    "many thin slices": lambda: of_volume(IMAGE, (1, 1, 5)),
    "fewer slices": lambda: of_volume(IMAGE[..., 5:14]),
    "cropped": lambda: of_volume(IMAGE[25:-15, 10:-30]),
    "padded": lambda: of_volume(np.pad(IMAGE, [(40, 9), (0, 60), (2, 5)])),
    "padded with NaN": lambda: of_volume(np.pad(IMAGE, 20, constant_values=np.nan)),
    "turned under its header": lambda: of_volume(IMAGE[::-1, :, ::-1].swapaxes(0, 1)),
}
PHOTO_COPIES = {
    "JPEG": lambda: of_photo(PHOTO, quality=50),
    "grey and brighter": lambda: of_photo(PHOTO.convert("L").point(lambda value: 255 * (value / 255) ** 0.6)),
    "halved": lambda: of_photo(PHOTO.reduce(2)),
    "squeezed square": lambda: of_photo(PHOTO.resize((224, 224))),
    "cropped": lambda: of_photo(PHOTO.crop((120, 50, 330, 260))),
    "padded": lambda: of_photo(PHOTO.crop((-30, -80, 430, 380))),
    **{turn.name: lambda turn=turn: of_photo(PHOTO.transpose(turn)) for turn in Image.Transpose},
}


@pytest.fixture(scope="module")
def known():
    return [of_volume(IMAGE), of_photo(PHOTO)]


@pytest.fixture(scope="module")
def others():
    photos = [*(retina(seed) for seed in range(1, 5)), *(eye(seed)[0] for seed in range(20))]
    return [*(of_volume(phantom(seed)[0]) for seed in range(4)), *map(of_photo, photos)]


@pytest.mark.parametrize("make", [*VOLUME_COPIES.values(), *PHOTO_COPIES.values()], ids=[*VOLUME_COPIES, *PHOTO_COPIES])
def test_a_copy_is_recognised(make, known, others):
    copy = make()
    assert is_copy(copy, [*others, *known])
    assert not is_copy(copy, others)


def test_only_the_copies_in_a_list_are_paired(known, others):
    likenesses = [*known, *others, PHOTO_COPIES["halved"](), "", VOLUME_COPIES["cropped"](), known[0]]
    last = len(likenesses) - 1
    assert copies_among(likenesses) == [(0, last - 1), (0, last), (1, last - 3), (last - 1, last)]
    assert max(map(len, likenesses)) <= 2000


def test_a_cameras_lettering_makes_no_copies():
    photos = [retina(seed, contrast=3) for seed in range(3)]
    for photo in photos:
        for top in (12, 266):
            ImageDraw.Draw(photo).text((20, top), "Clinic 4, left eye, 45 degrees", "white", font_size=22)
    assert copies_among([of_photo(photo) for photo in photos]) == []


def test_a_second_photograph_of_one_eye_is_no_copy(known):
    assert not is_copy(of_photo(PHOTO.rotate(1, Image.Resampling.BICUBIC, translate=(9, 4))), known)


@pytest.mark.parametrize("voxels", [np.zeros((40, 40, 3)), np.full((40, 40, 3), np.nan), IMAGE[:3]])
def test_an_image_without_spots_is_no_copy_of_anything(voxels, known):
    plain = of_volume(voxels)
    assert not is_copy(plain, [plain, *known])
    assert not is_copy(known[0], [plain])
    assert not is_copy(known[0], [])


def test_provenance_keeps_likenesses_and_opens_version_1(tmp_path, known):
    fields = {"task": "a", "site_hashes": [], "fingerprints": ["f"], "appearance": None}
    (tmp_path / "provenance.json").write_text(json.dumps({"format_version": 1, **fields}))
    first = Provenance.of(tmp_path / "model.pt")
    assert first == Provenance(**fields)
    first.extended("a", [], [], known[:1]).extended("b", [], [], known[1:]).write_beside(tmp_path / "model.pt")
    assert set(Provenance.of(tmp_path / "model.pt").likenesses) == set(known)


@needs_sample_data
@pytest.mark.parametrize(
    ("weights", "seen", "unseen"),
    [
        ("model.pt", "prostate/RUNMC/Case00.nii.gz", "dicom/Prostate3T-03-0001"),
        ("fundus/model.pt", "fundus-whole-train/image/V0302.jpg", "fundus-whole/image/drishtiGS_007.jpg"),
    ],
)
def test_the_shipped_models_know_their_training_images(weights, seen, unseen):
    known = Provenance.of(REPO / "models" / weights).likenesses
    assert is_copy(likeness(read_scan(SAMPLE_DATA / seen)), known)
    assert not is_copy(likeness(read_scan(SAMPLE_DATA / unseen)), known)
