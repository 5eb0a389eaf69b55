"""A warm `/infer` of `dgseg label`, beside `dgseg predict`'s time per scan without its start-up.

.venv-label/bin/python benchmarks/speed/label.py FOLDER
"""

import shutil
import statistics
import sys
import tempfile
from pathlib import Path

from timing import DGSEG, run, scans_in, seconds

sys.path.append(str(Path(__file__).parents[1] / "label"))
from conftest import serve

if __name__ == "__main__":
    scans = scans_in(sys.argv[1])
    with tempfile.TemporaryDirectory() as folder:
        studies = Path(folder) / "studies"
        studies.mkdir()
        names = [Path(shutil.copy(scan, studies)).name.removesuffix(".nii.gz") for scan in scans]
        one, every = (
            run(*DGSEG, "predict", given, "-o", Path(folder) / f"out-{given.name}")[0] for given in (scans[0], studies)
        )
        per_scan = (every - one) / (len(scans) - 1)
        with serve(["dgseg", "label", studies], Path(folder)) as client:
            # This returns once the server has scored every study, and so is idle.
            client.post("/activelearning/least_confident").raise_for_status()

            def infer(name):
                return seconds(lambda: client.post(f"/infer/prostate?image={name}&output=image").raise_for_status())

            served = statistics.mean(map(infer, names))
    print(f"/infer {served:.2f} s, predict {per_scan:.2f} s a scan; {served / per_scan:.2f}x")
