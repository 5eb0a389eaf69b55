"""Time and peak memory of `dgseg predict`, whole process, beside only reading each scan and writing a mask.

python tests/speed/predict.py FOLDER [COUNT...]     with COUNT, on that many links to the folder's scans
"""

import itertools
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import nibabel
import numpy as np

from dgseg.images.names import labelled_stem


def measure(scans, scratch):
    (scratch / "in").mkdir()
    for number, scan in enumerate(scans):
        (scratch / "in" / f"{number}.nii.gz").symlink_to(scan.resolve())
    start = time.perf_counter()
    process = subprocess.Popen([sys.executable, "-m", "dgseg", "predict", scratch / "in", "-o", scratch / "out"])
    _, status, usage = os.wait4(process.pid, 0)
    assert status == 0
    predicted = time.perf_counter()
    for scan in scans:
        image = nibabel.load(scan)
        voxels = np.asarray(image.dataobj)
        nibabel.save(nibabel.Nifti1Image((voxels == voxels.max()).view("u1"), image.affine), scratch / "floor.nii.gz")
    ours, floor = predicted - start, time.perf_counter() - predicted
    print(f"{len(scans)} scans: {ours:.1f} s, {ours / floor:.0f}x the floor, {usage.ru_maxrss / 1e6:.2f} GB")


if __name__ == "__main__":
    found = [path for path in sorted(Path(sys.argv[1]).glob("*.nii.gz")) if labelled_stem(path) is None]
    for count in map(int, sys.argv[2:] or [len(found)]):
        with tempfile.TemporaryDirectory() as folder:
            measure(list(itertools.islice(itertools.cycle(found), count)), Path(folder))
