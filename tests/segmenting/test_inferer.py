"""The search and the close look, with a network that calls whatever is bright the organ."""

import numpy as np
import pytest
import torch
from torch import nn

from dgseg import Task, make_plan
from dgseg.images.windows import Window
from dgseg.model.provenance import Provenance
from dgseg.segmenting.ensemble import Ensemble
from dgseg.segmenting.model import Model
from dgseg.transforms.preprocessing import Slices
from support import overlap, phantom, save


class Brightness(nn.Module):
    """Sure of values near 1. Values near 0.5 count as the organ with dropout off, and flicker with it on."""

    def __init__(self):
        super().__init__()
        self.dropout, self.gain = nn.Dropout(0.5), nn.Parameter(torch.tensor(40.0))

    def forward(self, image):
        return self.gain * (image - 0.7 + 0.4 * self.dropout(torch.ones_like(image)))


class Nearsighted(Brightness):
    """Like a network that was trained on 32-pixel patches, and finds nothing in anything larger."""

    def forward(self, image):
        return super().forward(image) - 100 * (max(image.shape[2:]) > 32)


def infer(volume, slice_mm=4.0, network=Brightness, one_piece=True, sagittal=False, smooth_mm=0, **views):
    task = Task(name="bright", labels={"bright": 1}, one_piece=one_piece)
    plan = make_plan(task, patch=32, views={"zooms": [1], **views}, clean_up={"smooth_mm": smooth_mm})
    model = Model(plan, network().eval(), Provenance(task.name))
    answer = model.answer(Slices(volume[None], (1.0, 1.0, slice_mm), sagittal))
    return answer.probability[0], answer.evidence


@pytest.fixture
def volume():
    return -torch.ones(120, 100, 16)


def test_a_larger_lookalike_loses_to_the_piece_that_the_passes_agree_on(volume):
    volume[10:34, 10:34, 2:12] = 0.5
    volume[80:98, 60:78, 4:12] = 1
    probability, evidence = infer(volume)
    assert torch.equal(probability > 0.5, volume == 1)
    assert (evidence.agreement, evidence.has_rival) == (1, False)
    assert probability[20, 20, 6] > 0.4


def test_two_clear_candidates_give_the_larger_and_name_the_rival(volume):
    volume[80:98, 60:78, 4:12] = 1
    alone = volume == 1
    volume[10:26, 10:26, 4:12] = 1
    probability, evidence = infer(volume)
    assert torch.equal(probability > 0.5, alone)
    assert evidence.has_rival


def test_the_look_widens_to_what_the_search_stepped_over(volume):
    volume[50:60, 40:50, 4:12] = 1
    volume[20:110, 42:48, 6] = 1
    assert (infer(volume)[0][21:109, 44, 6] > 0.5).all()


@pytest.mark.parametrize("options", [{}, {"one_piece": False}])
def test_the_network_gets_only_the_size_that_it_was_trained_on(volume, options):
    volume[70:90, 10:30, 4:12] = 1
    probability, evidence = infer(volume, network=Nearsighted, zooms=(1, 0.8, 1.2), **options)
    assert overlap(probability.numpy() > 0.5, volume.numpy()) > 0.95
    assert evidence.agreement > 0.85


@pytest.mark.parametrize("slice_mm", [1.0, 3.0])
def test_smoothing_across_slices_is_in_millimetres(volume, slice_mm):
    volume[50:70, 40:60, :8] = 1
    step = infer(volume, slice_mm, smooth_mm=3)[0][60, 50].diff().abs().max()
    assert step == pytest.approx(slice_mm / (3 * np.sqrt(2 * np.pi)), rel=0.02)


class BrightAtTheFront(Brightness):
    def forward(self, image):
        return super().forward(image) - 100 * (torch.arange(image.shape[2]) < 16)[:, None]


@pytest.mark.parametrize(("sagittal", "agreement"), [(False, 1 / 3), (True, 1)])
def test_mirroring_never_swaps_front_and_back(sagittal, agreement):
    options = {"network": BrightAtTheFront, "one_piece": False, "sagittal": sagittal, "mirror": True}
    assert infer(torch.ones(32, 32, 2), **options)[1].agreement == pytest.approx(agreement)


def test_a_window_past_a_photographs_border_repeats_that_border():
    photo = torch.tensor([[1.0, 2.0], [3.0, 4.0]])
    assert Window(-1, 0, 3).cut(photo, pad=None).tolist() == [[1, 2, 2], [1, 2, 2], [3, 4, 4]]


def test_bfloat16_gives_nearly_the_mask_of_float32(run, tmp_path):
    scan = save(tmp_path / "a.nii", phantom()[0])
    fast, plain = (Ensemble.load(run, options={"precision": name})(scan) for name in ("bf16", "float32"))
    assert not np.array_equal(fast.levels, plain.levels)
    assert overlap(fast.mask, plain.mask) > 0.97
