"""A warm `/infer` of `dgseg label`, beside `dgseg predict`'s time per scan without its start-up.

.venv-label/bin/python benchmarks/speed/label.py FOLDER
"""

import shutil
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import httpx
from timing import DGSEG, run, scans_in, seconds

HOST = "127.0.0.1"


@contextmanager
def served(studies):
    """A client for `dgseg label` on a free port. Its log goes to the terminal."""
    with socket.create_server((HOST, 0)) as unused:
        port = unused.getsockname()[1]
    with (
        subprocess.Popen([*DGSEG, "label", studies, "--port", str(port)], stdout=sys.stderr) as server,
        httpx.Client(base_url=f"http://{HOST}:{port}", timeout=None, trust_env=False) as client,
    ):
        try:
            while not answers(client):
                assert server.poll() is None, "The server did not start."
                time.sleep(1)
            yield client
        finally:
            server.terminate()


def answers(client):
    try:
        return client.get("/info/").is_success
    except httpx.ConnectError:
        return False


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
        with served(studies) as client:
            # This returns once the server has scored every study, and so is idle.
            client.post("/activelearning/least_confident").raise_for_status()

            def infer(name):
                return seconds(lambda: client.post(f"/infer/prostate?image={name}&output=image").raise_for_status())

            per_request = statistics.mean(map(infer, names))
    print(f"/infer {per_request:.2f} s, predict {per_scan:.2f} s a scan; {per_request / per_scan:.2f}x")
