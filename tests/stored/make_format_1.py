"""Write format_1.tar.xz: what release 0.1.0 stored, from generated data. It must not be written again by later code.

With commit 14e0c38 installed:    python tests/stored/make_format_1.py NEW_FOLDER
"""

import json
import os
import shutil
import subprocess
import sys
import tarfile
import time
from pathlib import Path

import numpy as np
from PIL import Image

from dgseg.data.synthetic import Scanner, draw_case
from support import dgseg, dgseg_error, eye, place, save

ARCHIVE = Path(__file__).resolve().with_name("format_1.tar.xz")
PLAIN = ["--encoder_weights", "none", "--precision", "float32", "--learning_rate", "0.005"]
TINY = [*PLAIN, "--network_def::encoder_width", "4", "--network_def::decoder_widths", "[8,8,8]"]
COARSE = ["--pixel_mm", "3.0", "--patch", "32"]
PAPER = ["--recipe", "paper", *PLAIN, "--patch", "32", "--network_def::width", "2", "--beta", "1", "--mc_passes", "2"]
BASIC_UNET = repr(
    {
        "_target_": "BasicUNet",
        "spatial_dims": 2,
        "in_channels": 3,
        "out_channels": 1,
        "dropout": 0.1,
        "features": [6] * 6,
    }
)
RUNS = {
    "default": ["scans", *TINY, *COARSE, "--epochs", "8", "--holdout", "C"],
    "paper": ["scans", *PAPER, "--epochs", "30"],
    "photographs": ["eyes", "--task", "fundus", *TINY, "--patch", "48", "--epochs", "5"],
    "paper_photographs": ["eyes", "--task", "fundus", *PAPER, "--epochs", "150"],
    "basic_unet": ["scans", *PLAIN, *COARSE, "--network_def", BASIC_UNET, "--epochs", "6"],
    "own_organ": ["scans", "--task", "organ.yaml", *TINY, *COARSE, "--epochs", "8"],
}
INTERRUPTED = ["scans", *TINY, *COARSE, "--epochs", "3", "--checkpoint_steps", "110", "--holdout", "C", "--beta", "2"]
BENCHMARK = ["scans", "--grid", "grid.yaml", "--sites", "C", *TINY, *COARSE, "--epochs", "3"]


def write_data():
    for site_number, site in enumerate("ABC"):
        scanner = Scanner((2.5, 2.5, 5.0), (48, 52, 13), 0.8 + 0.2 * site_number, coil=0.3, noise=0.02, gain=60)
        for number in range(3):
            image, mask = draw_case(scanner, np.random.default_rng([site_number, number]))
            for ending, voxels in (("", image), ("_seg", mask)):
                save(Path(f"scans/{site}/case{number}{ending}.nii.gz"), voxels, np.diag([-2.5, -2.5, 5, 1]))
    for number in range(6):
        photo, mask = eye(number)
        photo.save(place(Path(f"eyes/images/eye{number}.png")))
        Image.fromarray(mask).save(place(Path(f"eyes/masks/eye{number}.png")))
    Path("organ.yaml").write_text("task:\n  name: organ\n  labels: {gland: 1}\n")
    Path("grid.yaml").write_text("erm: {method: erm}\nours: {beta: 2}\n")


def write_stored():
    for name, options in RUNS.items():
        dgseg("train", *options, "-o", f"runs/{name}")
        images = "eyes" if "photographs" in name else "scans/C"
        dgseg("predict", images, "-o", f"masks/{name}", "--model", f"runs/{name}")
    with subprocess.Popen([sys.executable, "-m", "dgseg", "train", *INTERRUPTED, "-o", "runs/interrupted"]) as training:
        while not Path("runs/interrupted/checkpoint.pt").exists():
            time.sleep(0.01)
        training.kill()
    dgseg("train", *INTERRUPTED, "-o", "runs/unbroken")
    dgseg("export", "runs/default", "-o", "export")
    dgseg("benchmark", *BENCHMARK, "-o", "benchmark")
    shutil.copytree("scans/A", "batch", ignore=shutil.ignore_patterns("*_seg*"))
    Path("batch/damaged.nii.gz").write_bytes(b"not an image")
    dgseg_error("predict", "batch", "-o", "output", "--model", "runs/default")
    commands = {"runs": RUNS, "interrupted": INTERRUPTED, "benchmark": BENCHMARK}
    Path("commands.json").write_text(json.dumps(commands, indent=1))


def without_owner_or_pictures(member):
    if Path(member.name).name in ("tensorboard", "loss.png", "examples.png", "comparison.png", "pictures"):
        return None
    return member.replace(uid=0, gid=0, uname="", gname="", deep=False)


if __name__ == "__main__":
    os.makedirs(sys.argv[1])
    os.chdir(sys.argv[1])
    write_data()
    write_stored()
    with tarfile.open(ARCHIVE, "w:xz") as archive:
        archive.add(".", filter=without_owner_or_pictures)
