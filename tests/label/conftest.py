"""These tests need the environment of `make setup-label`."""

import os
import signal
import socket
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import httpx
import pytest
from label_studies import KIDNEY_TASK, kidney

from support import SMALL, dgseg, save


@contextmanager
def serve(command, cwd, **environment):
    """Start a server on a free loopback port, and yield a client for it, whose `server` is the process."""
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    environment = {**os.environ, "PATH": path, "HOME": str(cwd), **environment}
    log = cwd / "server.log"
    with (
        log.open("w") as output,
        httpx.Client(base_url=f"http://127.0.0.1:{port}", timeout=600, trust_env=False) as client,
    ):
        arguments = [*map(str, command), "--port", str(port)]
        server = subprocess.Popen(
            arguments, cwd=cwd, env=environment, stdout=output, stderr=output, start_new_session=True
        )
        try:
            deadline = time.monotonic() + 300
            while "Uvicorn running" not in log.read_text():
                assert server.poll() is None, log.read_text()
                assert time.monotonic() < deadline, log.read_text()
                time.sleep(0.5)
            client.server = server
            yield client
        finally:
            if server.poll() is None:
                os.killpg(server.pid, signal.SIGKILL)
            server.wait()
            print(log.read_text()[-6000:])


@pytest.fixture(scope="session")
def serving():
    return serve


@pytest.fixture(scope="session")
def kidney_run(tmp_path_factory):
    """A model whose labels are not numbered 1 to N."""
    folder = tmp_path_factory.mktemp("kidney")
    for seed in range(10, 13):
        image, mask = kidney(seed)
        save(folder / "data" / "site" / f"case{seed}.nii.gz", image)
        save(folder / "data" / "site" / f"case{seed}_segmentation.nii.gz", mask)
    (folder / "task.yaml").write_text(KIDNEY_TASK)
    dgseg("train", folder / "data", "-o", folder / "run", "--task", folder / "task.yaml", "--epochs", 5, *SMALL)
    return folder / "run"
