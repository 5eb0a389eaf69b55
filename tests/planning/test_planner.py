import nibabel
import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import dgseg
from dgseg import Task, make_plan
from dgseg.data.split import find_cases
from dgseg.model.folder import find_model
from dgseg.planning.profile import CaseProfile, Shape, profile_cases
from dgseg.segmenting.ensemble import Ensemble
from dgseg.segmenting.masks import mask_from_levels
from dgseg.training.setup import set_up
from support import dgseg as command
from support import rows, save

ORGAN = Task(name="organ", labels={"organ": 1})


def profiles(width, thickness, pixel=1.0, field=350.0, pieces=(1,) * 10, hounsfield=False):
    shapes = [Shape(width, thickness, count) for count in pieces]
    return [CaseProfile(pixel, field, 3.0, {"organ": one}, one, (30.0, 80.0), hounsfield) for one in shapes]


@pytest.mark.parametrize(
    ("seen", "pixel_mm", "patch", "search"),
    [
        (profiles(width=60, thickness=18, pixel=0.6), 1.5, 64, "volume_search"),
        (profiles(width=125, thickness=8, pixel=1.5), 1.1, 128, "volume_search"),
        (profiles(width=43, thickness=4.7, field=52), 0.5, 96, "whole"),
        (profiles(width=300, thickness=3, pixel=0.7, pieces=(3, 9, 5, 7, 4)), 1.0, 128, "whole"),
    ],
    ids=["thick and small", "a thin wall", "a tight crop", "thin and spread out"],
)
def test_the_scale_follows_the_structures(seen, pixel_mm, patch, search):
    plan = make_plan(ORGAN, profiles=seen)
    assert (plan.pixel_mm, plan.patch, plan.search.way) == (pixel_mm, patch, search)


@given(st.floats(0.05, 3), st.floats(1, 60), st.floats(1, 8), st.sampled_from(["volume", "photo"]))
def test_the_object_fits_the_patch_unless_that_would_lose_its_thinnest_part(pixel, thickness_px, slenderness, kind):
    pixel = pixel if kind == "volume" else 1 / 1000
    thickness, width = thickness_px * pixel, 2 * thickness_px * pixel * slenderness
    seen = profiles(width, thickness, pixel, field=1000 * pixel)
    plan = make_plan(ORGAN.changed(kind=kind), profiles=seen)
    planned = plan.pixel_mm or 1 / plan.longest_side
    assert 64 <= plan.patch <= 128
    assert planned >= 0.499 * pixel
    assert width <= planned * plan.patch or planned >= thickness / 3.01
    assert planned <= 1.11 * max(pixel, thickness / 3)


@pytest.mark.parametrize(
    ("counts", "kept"),
    [((1,) * 10, 1), ((2,) * 9 + (1,), 2), ((1,) * 9 + (2,), None), ((1,) * 4, None), ((7,) * 9, None)],
)
def test_pieces_are_dropped_only_where_the_labels_agree_on_their_number(counts, kept):
    assert make_plan(ORGAN, profiles=profiles(60, 15, pieces=counts)).clean_up.pieces == kept


def test_the_tasks_own_word_and_the_options_overrule_the_labels():
    seen = profiles(60, 18)
    assert make_plan(Task(name="organ", labels={"organ": 1}, one_piece=False), profiles=seen).clean_up.pieces is None
    plan = make_plan(ORGAN, profiles=seen, options={"pixel_mm": 0.6, "pieces": 2}, locate=False)
    assert (plan.pixel_mm, plan.patch, plan.clean_up.pieces, plan.search.way) == (0.6, 112, 2, "whole")
    assert {plan.reasons[name] for name in ("pixel_mm", "pieces", "locate")} == {"set by an option"}


def test_a_stray_piece_of_one_structure_goes_to_its_neighbour():
    task = Task(name="two", labels={"a": 1, "b": 2})
    levels = np.zeros((2, 12, 4, 1), np.uint8)
    levels[0, :4], levels[1, 4:], levels[0, 10] = 250, 200, 250
    plan = make_plan(task, clean_up={"pieces_per_structure": {"a": 1}})
    assert mask_from_levels(levels, plan)[:, 0, 0].tolist() == [1] * 4 + [2] * 8


def test_a_ring_is_as_thick_as_its_wall_on_any_grid(tmp_path):
    x, y = np.ogrid[-40:40:0.5, -40:40:1.0]
    ring = np.repeat(((np.hypot(x, y) > 20) & (np.hypot(x, y) < 28))[..., None], 6, axis=2)
    for name, voxels in (("a", np.random.default_rng(0).random(ring.shape)), ("a_seg", ring.astype("u1"))):
        save(tmp_path / f"{name}.nii.gz", voxels, np.diag([0.5, 1, 4, 1]))
    (profile,) = profile_cases(find_cases(tmp_path, ORGAN), ORGAN)
    assert (profile.together.thickness, profile.together.width) == pytest.approx((8, 56), rel=0.05)
    assert not profile.has_hounsfield_units


def test_the_held_out_site_has_no_say_in_the_plan(sites, tmp_path):
    (tmp_path / "site_b").symlink_to(sites / "site_b")
    for label in (sites / "site_a").iterdir():
        image = nibabel.load(label)
        save(tmp_path / "tiny" / label.name, np.asarray(image.dataobj), image.affine * [0.3, 0.3, 1, 1])
    alone, held_out, pooled = (
        set_up({"dataset_dir": data, "holdout": holdout}, ORGAN).plan
        for data, holdout in ((sites / "site_b", None), (tmp_path, "tiny"), (tmp_path, None))
    )
    assert alone == held_out != pooled


def test_check_shows_the_plan_that_training_stores(sites, tmp_path, capsys):
    (tmp_path / "task.yaml").write_text("task: {name: gland, labels: {gland: 1}}")
    command("check", sites, "--task", tmp_path / "task.yaml")
    shown = capsys.readouterr().out
    small = {"encoder_weights": None, "network_def::encoder_width": 4, "steps_per_epoch": 1, "val_fraction": 0}
    plan = find_model(dgseg.train(sites, tmp_path / "run", task=tmp_path / "task.yaml", **small)).plan
    assert (plan.search.way, plan.clean_up.pieces) == ("volume_search", 1)
    assert all(reason in shown for reason in plan.reasons.values())


def draw_ct(seed):
    """Two like discs, of which only the one at 60 HU is the organ. Each scan's tissue has another brightness."""
    random = np.random.default_rng(seed)
    x, y = np.ogrid[:72, :64]
    image = np.where(np.hypot(x - 36, y - 32) < 31, random.uniform(-110, -50), -1000.0)
    angle, decoy = 2.4 * (seed // 2), (-10, 140)[seed % 2]  # spread out, so that its place says nothing
    organ, other = (np.hypot(x - 36 - r * np.cos(angle), y - 32 - r * np.sin(angle)) < 10 for r in (15, -15))
    image[organ], image[other] = 60, decoy
    noisy = image[..., None] + random.normal(0, 10, (72, 64, 4))
    return noisy.astype(np.int16), np.repeat(organ[..., None], 4, axis=2).astype(np.uint8)


@pytest.fixture(scope="module")
def ct_run(tmp_path_factory):
    root = tmp_path_factory.mktemp("ct")
    for seed in range(22):
        for ending, voxels in zip(("", "_seg"), draw_ct(seed), strict=True):
            save(root / "data" / ("train" if seed < 16 else "test") / f"{seed}{ending}.nii.gz", voxels)
    (root / "data" / "dgseg.yaml").write_text("look_alikes: true\nimages_are_right: true")
    small = {"network_def::encoder_width": 8, "network_def::decoder_widths": [16, 16, 8], "learning_rate": 0.004}
    options = {"encoder_weights": None, "patch": 48, "pixel_mm": 2, "epochs": 12, "precision": "float32", **small}
    return dgseg.train(root / "data", root / "run", task=ORGAN, **options)


def test_a_ct_keeps_its_hounsfield_units(ct_run):
    window = find_model(ct_run).plan.preprocessing[0]
    assert (window.low, window.high) == pytest.approx((-66, 186), abs=8)
    assert min(float(row["dice"]) for row in rows(ct_run / "metrics.csv")) > 0.85


@pytest.mark.parametrize("grey", [-1, -0.9, -0.5, 0])
def test_the_network_finds_nothing_in_a_tile_as_flat_and_dark_as_air_or_padding(run, grey):
    network = Ensemble.load(run).members[0].network
    assert network(torch.full((1, 3, 48, 48), float(grey))).sigmoid().max() < 0.5
