"""What the speed benchmarks share."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

DGSEG = (sys.executable, "-m", "dgseg")


def run(*command, **environment):
    """Seconds and peak gigabytes of a whole process."""
    with tempfile.TemporaryFile("w+") as log:
        start = time.perf_counter()
        process = subprocess.Popen(list(map(str, command)), stdout=log, stderr=log, env={**os.environ, **environment})
        _, status, usage = os.wait4(process.pid, 0)
        log.seek(0)
        assert status == 0, log.read()
    return time.perf_counter() - start, usage.ru_maxrss * 1024 / 1e9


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
