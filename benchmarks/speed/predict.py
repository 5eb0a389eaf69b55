"""`dgseg predict`, whole process, beside only reading each scan and writing a mask, and beside nnU-Net.

python benchmarks/speed/predict.py FOLDER [NNUNET_BIN NNUNET_MODEL]

NNUNET_BIN is the `bin` of an environment with nnunetv2, and NNUNET_MODEL the `model` that train_nnunet.py leaves.
"""

import statistics
import sys
import tempfile
from pathlib import Path

import nibabel
import numpy as np
from timing import DGSEG, link, run, scans_in, seconds

FEW = 3


def read_and_write(scans, scratch):
    for scan in scans:
        image = nibabel.load(scan)
        voxels = np.asarray(image.dataobj)
        nibabel.save(nibabel.Nifti1Image((voxels == voxels.max()).view("u1"), image.affine), scratch / "floor.nii.gz")


def nnunet_seconds(scans, folder, programs, model, *options):
    """Its time for all scans, from one scan and from a few, so that its start-up counts once."""
    taken = []
    for count in (1, FEW):
        inputs = link(scans[:count], folder / f"in{count}", "_0000.nii.gz")
        places = ("-i", inputs, "-o", folder / f"out{count}", "-m", model)
        command = Path(programs) / "nnUNetv2_predict_from_modelfolder"
        taken.append(run(command, *places, "-f", "all", "-device", "cpu", "-npp", 1, *options)[0])
    return taken[0] + (taken[1] - taken[0]) / (FEW - 1) * (len(scans) - 1)


def main(scratch, folder, *nnunet):
    scans = scans_in(folder)
    inputs = link(scans, scratch / "in")
    ours, gigabytes = sorted(run(*DGSEG, "predict", inputs, "-o", scratch / f"out{n}") for n in range(3))[1]
    floor = statistics.median(seconds(lambda: read_and_write(scans, scratch)) for _ in range(3))
    print(f"{len(scans)} scans: {ours:.1f} s, {gigabytes:.2f} GB; {ours / floor:.1f}x the floor of {floor:.2f} s")
    for name, options in {"defaults": (), "no mirroring": ("--disable_tta",)}.items() if nnunet else ():
        theirs = nnunet_seconds(scans, scratch / name, *nnunet, *options)
        print(f"nnU-Net, {name}: {theirs / len(scans):.1f} s a scan; {theirs / ours:.1f}x ours")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        main(Path(temporary), *sys.argv[1:])
