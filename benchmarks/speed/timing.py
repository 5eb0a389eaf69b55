"""What the speed benchmarks share."""

import subprocess
import sys
import time
from pathlib import Path

DGSEG = (sys.executable, "-m", "dgseg")


def run(*command):
    """Seconds and peak gigabytes of a whole process, by GNU time; a direct child would inherit our own peak."""
    done = subprocess.run(["time", "-f", "\n%e %M", *map(str, command)], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    taken, kibibytes = map(float, done.stderr.split()[-2:])
    return taken, kibibytes * 1024 / 1e9


def seconds(action):
    start = time.perf_counter()
    action()
    return time.perf_counter() - start


def scans_in(folder):
    return [path for path in sorted(Path(folder).glob("*.nii.gz")) if "_segmentation" not in path.name.lower()]


def link(sources, folder, ending=".nii.gz"):
    """A folder of numbered links to `sources`."""
    folder.mkdir(parents=True)
    for number, source in enumerate(sources):
        (folder / f"{number}{ending}").symlink_to(source.resolve())
    return folder
