"""A default training run, start to finish, beside its own forward and backward passes alone.

python benchmarks/speed/training.py DATA RUN [OPTION...]     such as --task fundus or --holdout SITE
"""

import sys
from pathlib import Path

import torch
from timing import DGSEG, run, seconds

from dgseg.model.folder import find_model
from dgseg.settings.merging import Entries
from dgseg.system.config_files import read_config
from dgseg.system.hardware import TRAINING_BLOCK, autocast, place, reuse_freed_memory

TIMED_STEPS = 150


def passes_alone(folder):
    """Student forward and backward, and the teacher's forward, on a batch that is already there."""
    plan = find_model(folder).plan
    built = Entries(read_config(folder / "configs" / "train.yaml"), task=plan.task, plan=plan)
    method, device = built["method"], torch.device(built["device"])
    place(method, device)
    image = torch.rand(built["batch_size"], 3, plan.patch, plan.patch, device=device)
    batch = {"image": image, "mixed": image, "label": image[:, : plan.task.channels].round()}

    def steps(count):
        for _ in range(count):
            method.zero_grad()
            with autocast(device, plan.precision):
                terms = method(batch, 0.5)
            sum(terms.values()).backward()
        torch.get_device_module(device).synchronize()

    reuse_freed_memory(TRAINING_BLOCK)
    steps(5)
    return seconds(lambda: steps(TIMED_STEPS)) / TIMED_STEPS * built["epochs"] * built["steps_per_epoch"]


if __name__ == "__main__":
    data, folder, *options = sys.argv[1:]
    Path(folder).mkdir(parents=True)
    whole, gigabytes = run(*DGSEG, "train", data, "-o", folder, *options)
    alone = passes_alone(Path(folder))
    print(f"{whole:.0f} s, {gigabytes:.2f} GB; {whole / alone:.2f}x the {alone:.0f} s of its passes")
