import numpy as np
import pytest

import dgseg
from dgseg.data.split import find_cases


@pytest.fixture(scope="module")
def dataset(sites, prostate):
    plan = dgseg.make_plan(prostate, whole_slices=True).with_options({"patch": 32})
    return dgseg.SliceDataset([case.as_item() for case in find_cases(sites, prostate)[2:6]], plan)


def test_sites_are_drawn_equally_whatever_their_size(dataset):
    drawn = dgseg.SliceLoader(dataset, 600, steps_per_epoch=1).batch(0)["site"]
    assert drawn.float().mean() == pytest.approx(0.5, abs=0.06)


def test_the_papers_epoch_is_one_pass_over_the_slices_that_hold_the_organ(dataset):
    loader = dgseg.SliceLoader(dataset, 1, empty_weight=0)
    batches = [loader.batch(step) for step in range(loader.epoch_length)]
    assert all(batch["label"].max() > 0.5 for batch in batches)
    assert len({batch["image"].numpy().tobytes() for batch in batches}) == sum(c.occupied.sum() for c in dataset.cases)


def test_channels_are_neighbouring_slices(dataset):
    image = dataset[0]["image"].numpy()
    assert np.array_equal(image[0, ..., 1:], image[1, ..., :-1])
    assert np.array_equal(image[2, ..., :-1], image[1, ..., 1:])
