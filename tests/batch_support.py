"""A model that needs no training, small scans for it, and commands that run under hard conditions."""

import ctypes
import logging
import multiprocessing
import os
import sys
from dataclasses import dataclass

import numpy as np
import pytest

from dgseg.batch.discovery import find_inputs
from dgseg.batch.runner import run_batch
from dgseg.errors import InputError, NotAScanError
from dgseg.images.reading import read_scan
from dgseg.images.scan import Scan
from dgseg.model.task import Task
from dgseg.settings.overlays import load_task
from support import cases, save

PROSTATE = load_task("prostate")
KILLED = "killed"
_CAPABILITY_VERSION = 0x20080522


@dataclass
class Thresholded:
    scan: Scan
    task: Task
    mask: np.ndarray
    levels: np.ndarray
    uncertainty_levels: np.ndarray
    measurements: dict
    confidence: float = 0.9
    review_reasons: tuple = ()


class ThresholdModel:
    """Takes the bright voxels of a volume, and counts the scans that it was given."""

    def __init__(self, threshold=500, kind="volume"):
        self.threshold, self.kind = threshold, kind
        self.task, self.digest, self.calls = PROSTATE, f"above{threshold}", 0

    def for_kind(self, kind):
        if kind != self.kind:
            raise NotAScanError(f"it is a {kind}")
        return self

    def prepare(self, source):
        return read_scan(source)

    def infer(self, scan):
        self.calls += 1
        return scan

    def finish(self, scan):
        mask = (scan.pixels[0] > self.threshold).astype(np.uint8)
        nearness = 255 - np.abs(scan.pixels[0].astype(float) - self.threshold).clip(0, 255)
        return Thresholded(scan, self.task, mask, 255 * mask[None], nearness.astype(np.uint8), {"voxels": mask.sum()})


def noise(seed):
    return np.random.default_rng(seed).integers(0, 1000, (20, 18, 5), dtype=np.int16)


def small_scans(root, *names, first_seed=0):
    for seed, name in enumerate(names, start=first_seed):
        save(root / name, noise(seed))
    return root


def outline(seed=0):
    mask = np.zeros((20, 18, 5), np.uint8)
    mask[2 : 4 + seed % 15, 3 : 5 + seed // 15 % 12, 1:4] = 1
    return mask


def predict(inputs, out, model=None, probabilities=False, dicom_seg=False, series=()):
    return run_batch(find_inputs(inputs), out, model or ThresholdModel(), probabilities, dicom_seg, series)


def predict_error(*arguments, **options):
    with pytest.raises(InputError) as stopped:
        predict(*arguments, **options)
    return str(stopped.value)


def summary_of(caplog, *arguments):
    """The closing line of a command whose own inputs do not fail."""
    logger = logging.getLogger("dgseg")
    logger.addHandler(caplog.handler)
    with caplog.at_level(logging.INFO, "dgseg"):
        predict(*arguments)
    logger.removeHandler(caplog.handler)
    return caplog.messages[-1]


def statuses(out):
    return {name: row["status"] for name, row in cases(out).items()}


def masks(out):
    return {path.relative_to(out).as_posix() for path in out.rglob("[!.]*_seg.nii.gz")}


def in_own_process(prepare, action):
    """The `InputError` of `action` as text, "" if it has none, or `KILLED`. `prepare` changes only that process."""

    def run():
        prepare()
        try:
            action()
            sender.send("")
        except InputError as error:
            sender.send(str(error))

    receiver, sender = multiprocessing.Pipe(duplex=False)
    process = multiprocessing.get_context("fork").Process(target=run)
    process.start()
    process.join()
    assert process.exitcode <= 0, "the command ended in a traceback"
    return receiver.recv() if receiver.poll() else KILLED


def obey_permissions():
    """Tests may run as root, who can open anything until it gives that right up."""
    if os.geteuid() == 0:
        header, no_capabilities = (ctypes.c_uint32 * 2)(_CAPABILITY_VERSION, 0), (ctypes.c_uint32 * 6)()
        assert ctypes.CDLL(None).capset(header, no_capabilities) == 0


def die_before_change(number):
    """Kill this process just before it renames or removes a file for the `number`-th time, counting from 0."""
    left = iter(range(number))

    def watch(event, arguments):
        is_change = event in ("os.rename", "os.remove") and os.path.lexists(arguments[0])
        if is_change and next(left, None) is None:
            os.kill(os.getpid(), 9)

    sys.addaudithook(watch)
