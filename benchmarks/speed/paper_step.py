"""One step of the `paper` recipe, beside a plain PyTorch version of the same mathematics.

python benchmarks/speed/paper_step.py [SIDE [DEVICE]]

Each version runs in its own process, on the same random batch.
"""

import argparse
import copy
import statistics
import subprocess
import sys

import numpy as np
import torch
import torch.nn.functional as F
from timing import seconds

from dgseg.system.hardware import uses_bfloat16

BATCH, STEPS = 8, 3


def plain_step(batch, device):
    """Float32, the T passes in a loop, an FFT per image."""
    from dgseg import PaperUNet

    def upsample_first(stage, deep, skip):
        upsampled = F.interpolate(stage.narrow(deep), size=skip.shape[2:], mode="bilinear")
        return stage.refine(torch.cat([stage.halve(upsampled), skip], dim=1))

    student = PaperUNet().to(device)
    type(student.up1).forward = upsample_first
    type(student.up1.refine).forward = lambda block, images: block.activation(block.norm(block.conv(images)))
    teacher = copy.deepcopy(student).eval()
    optimizer = torch.optim.Adam(student.parameters(), 1e-4)
    image, label = batch["image"].to(device), batch["label"].to(device)
    low = torch.fft.fftfreq(image.shape[-1], device=device).abs() <= 0.1

    def restyle(own, other):
        spectrum, share = torch.fft.fft2(own), np.random.beta(0.1, 0.1) * (low[:, None] & low)
        amplitude = (1 - share) * spectrum.abs() + share * torch.fft.fft2(other).abs()
        return torch.fft.ifft2(torch.polar(amplitude, spectrum.angle())).real.clamp(-1, 1)

    def step():
        mixed = torch.stack([restyle(own, other) for own, other in zip(image, image.roll(1, 0), strict=True)])
        with torch.no_grad():
            teacher.dropout.eval()
            targets = teacher(mixed).sigmoid(), teacher(image).sigmoid()
            teacher.dropout.train()
            mean = sum(teacher(mixed + 0.1 * torch.randn_like(mixed)).sigmoid() for _ in range(8)) / 8
            weight = 1 + F.binary_cross_entropy(mean, mean, reduction="none")
        loss = 0
        for view, target in zip((image, mixed), targets, strict=True):
            p = student(view).sigmoid()
            dice = 1 - (2 * (p * label).sum() + 1e-5) / (p.square().sum() + label.square().sum() + 1e-5)
            divergence = F.binary_cross_entropy(p, target) - F.binary_cross_entropy(target, target)
            loss = loss + (dice + F.binary_cross_entropy(p, label, weight) + 200 * divergence) / 2
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        for ours, theirs in zip(teacher.state_dict().values(), student.state_dict().values(), strict=True):
            ours.copy_(0.99 * ours + 0.01 * theirs)

    return step


def our_step(batch, device):
    """The recipe's own trainer and teacher handler, on one fixed batch."""
    from dgseg.settings.merging import Entries
    from dgseg.training.setup import set_up

    class OneBatch(list):
        epoch_length = 1

    setup = set_up({"device": device}, recipe="paper", options={"epochs": 1})
    config = setup.config
    teacher = [h for h in config["train"]["handlers"] if h["_target_"].endswith("EmaTeacherHandler")]
    config["train"]["trainer"] |= {"train_handlers": teacher, "train_data_loader": "$@one_batch()"}
    entries = Entries(config, task=setup.plan.task, plan=setup.plan, one_batch=lambda: OneBatch([batch]))
    return entries["train::trainer"].run


def measure(name, side, device):
    torch.manual_seed(0)
    batch = {"image": torch.rand(BATCH, 3, side, side) * 2 - 1, "label": torch.rand(BATCH, 1, side, side).round()}
    step = {"plain": plain_step, "ours": our_step}[name](batch, device)

    def whole_step():
        step()
        torch.get_device_module(device).synchronize()

    return statistics.median([seconds(whole_step) for _ in range(STEPS)][1:])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    for argument, default in {"side": "384", "device": "cpu", "name": None}.items():
        parser.add_argument(argument, nargs="?", default=default)
    side, device, name = vars(parser.parse_args()).values()
    if name:
        print(measure(name, int(side), device))
    else:
        outputs = (subprocess.check_output([sys.executable, __file__, side, device, n]) for n in ("plain", "ours"))
        plain, ours = (float(output.split()[-1]) for output in outputs)
        precision = "bf16" if uses_bfloat16(torch.device(device), "auto") else "float32"
        print(f"{side} x {side} on {device}: plain {plain:.2f} s, ours ({precision}) {ours:.2f} s; {plain / ours:.2f}x")
