"""How often copies and spoiled slice orders are caught in real images, and how often sound images are not left alone.

Usage: spoiled_images.py SAMPLE_DATA
"""

import io
import sys
from collections import defaultdict
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps
from scipy import ndimage

from dgseg.images import names
from dgseg.images.likeness import copies_among, is_copy, likeness
from dgseg.images.reading import read_scan
from dgseg.images.scan import Scan
from dgseg.images.slice_order import slice_order_doubts

VOLUME_SETS = ("prostate", "heart", "hippocampus")
PHOTO_SETS = ("lungs", "fundus", "fundus-whole", "fundus-whole-train")
COPIED_PER_SET = 10


def images_in(folder):
    files = [file for file in names.walk_files(folder) if names.image_suffix(file)]
    return [file for file in files if names.labelled_stem(file) is None and not names.LABEL_FOLDERS & set(file.parts)]


def like(scan, voxels, zoom=(1, 1, 1)):
    return Scan(voxels[None], np.diag([*np.divide(scan.slice_spacing, zoom), 1]))


def spoiled_orders(scan):
    voxels = scan.to_slice_order(scan.pixels)[0]
    index, middle = np.arange(voxels.shape[2]), voxels.shape[2] // 2
    orders = {
        "as acquired": index,
        "every slice twice": index.repeat(2),
        "one slice twice": np.sort([*index, middle]),
        "interleaved": np.r_[index[::2], index[1::2]],
        "shuffled": np.random.default_rng(0).permutation(index),
        "two neighbours swapped": np.r_[index[: middle - 1], middle, middle - 1, index[middle + 1 :]],
        "first third moved to the end": np.roll(index, -len(index) // 3),
    }
    for name, order in orders.items():
        yield name, like(scan, voxels[..., order])
    for factor in (2, 2.5):
        order = (np.arange(int(len(index) * factor)) / factor).astype(int)
        yield f"resampled by repeating, x {factor}", like(scan, voxels[..., order], (1, 1, factor))


def volume_copies(scan):
    voxels = scan.to_slice_order(scan.pixels)[0].astype(np.float32)
    x, y, z = np.array(voxels.shape) // 4
    low, high = np.percentile(voxels, [2, 97])
    yield "8 bits", like(scan, (255 * (voxels - low) / (high - low)).clip(0, 255).astype(np.uint8))
    yield "half size", like(scan, ndimage.zoom(voxels, (0.5, 0.5, 1), order=1), (0.5, 0.5, 1))
    yield "half the slices", like(scan, voxels[..., z:-z])
    yield "half the width and height", like(scan, voxels[x:-x, y:-y])
    yield "padded and mirrored", like(scan, np.pad(voxels[::-1], [(30, 9), (0, 40), (2, 3)]))


def photo_copies(scan):
    photo = Image.fromarray(np.ascontiguousarray(scan.pixels[..., 0].T))
    x, y = np.array(photo.size) // 4
    copies = {
        "JPEG": photo,
        "half size": photo.reduce(2),
        "half the width and height": photo.crop((x, y, 3 * x, 3 * y)),
        "padded and mirrored": ImageOps.expand(ImageOps.mirror(photo), (30, 9, 0, 40)),
    }
    for name, copy in copies.items():
        content = io.BytesIO()
        copy.save(content, "JPEG", quality=75)
        yield name, Scan(np.asarray(Image.open(content)).T[..., None], np.eye(4), is_photo=True)


def main(root):
    outcomes, files, likenesses = defaultdict(list), [], []
    for folder in (*VOLUME_SETS, *PHOTO_SETS):
        found = images_in(root / folder)
        copied = found[:: len(found) // COPIED_PER_SET][:COPIED_PER_SET]
        for file in found:
            scan = read_scan(file)
            files.append(file)
            likenesses.append(likeness(scan))
            if not scan.is_photo:
                for name, spoiled in spoiled_orders(scan):
                    outcomes[f"doubted, {name}, {folder}"].append(bool(slice_order_doubts(spoiled)))
            if file in copied:
                for name, copy in photo_copies(scan) if scan.is_photo else volume_copies(scan):
                    outcomes[f"recognised, {names.kind_of(file)}, {name}"].append(
                        is_copy(likeness(copy), likenesses[-1:])
                    )
    for name, results in sorted(outcomes.items()):
        print(f"{name}: {sum(results)} of {len(results)}")
    pairs = [(files[first], files[second]) for first, second in copies_among(likenesses)]
    # A crop's name is that of its whole photograph, in Drishti-GS with a letter in front.
    crops = [pair for pair in pairs if pair[0].suffix == ".jpg" and pair[0].stem.endswith(pair[1].stem)]
    print(f"Among {len(files)} images: {len(crops)} disc crops matched to their whole photographs, and besides:")
    print([pair for pair in pairs if pair not in crops])


if __name__ == "__main__":
    main(Path(sys.argv[1]))
