"""The rules that make a plan."""

from typing import Any

from ..errors import InputError
from ..model.plan import CleanUp, Network, Plan, Review, Training, Views
from ..model.searches import NoSearch, PhotoPyramid, Search, VolumeSearch
from ..model.steps import FlattenShading, Resample, ScaleByPercentile, Step, ToNetworkInput
from ..model.task import Task

_DEFAULT_NETWORK = "dgseg.ResNetUNet"
_PRETRAINED_STEM = ["encoder.conv1", "encoder.bn1", "encoder.layer1"]
_SMALLEST_SMOOTHED_ML = 5  # smoothing across slices would erase a smaller object
_VOLUME_SEARCH = VolumeSearch(
    step_mm=10,
    fewest_slices=4,
    candidates=3,
    certainty_power=8,
    rival_share=0.25,
    margin=1.3,
    widening=1.5,
    most_shrinking=1.25,
    tie=0.1,
)
_PHOTO_PYRAMID = PhotoPyramid(
    fill=0.6,
    levels=(1.0, 1.6, 2.6, 4.2),  # from a tight crop to a whole fundus
    candidates=3,
    certainty_power=8,
    refinements=3,
    finalists=3,
    size_tolerance=0.15,
    speck_power=0.5,
    black=-0.85,
)


def make_plan(
    task: Task,
    network: Network | None = None,
    start: Plan | None = None,
    pretrained: bool = True,
    whole_slices: bool = False,
    **parts: Any,
) -> Plan:
    """The plan for a training.

    Args:
        network: by default the UNet on ResNet-18.
        start: the plan of a model that is fine-tuned; the images reach its weights as they did before.
        pretrained: the encoder has ImageNet weights.
        whole_slices: as in the paper, resize each slice to the patch; otherwise the network sees windows of it.
        parts: parts of the plan to change, as in `views={"zooms": [1.0]}`.
    """
    if start is not None and start.task.kind != task.kind:
        raise InputError(f"The model to start from takes {start.task.kind}s, and the task {task.kind}s.")
    network = network or Network(name=_DEFAULT_NETWORK, arguments={"out_channels": task.channels})
    plan = _for_whole_slices(task, network) if whole_slices else _for_windows(task, network)
    if start is not None and not whole_slices:
        plan = _inheriting(plan, start)
    has_pretrained_stem = pretrained and network.name == _DEFAULT_NETWORK
    training_changes = {"training": parts.pop("training", {})}
    plan = plan.with_parts(parts)
    training = _training(plan, start is not None, has_pretrained_stem)
    return plan.with_parts({"training": training}).with_parts(training_changes)


def _for_windows(task: Task, network: Network) -> Plan:
    """One object is searched for and seen whole, at a coarse scale; anything else in tiles, at a finer one."""
    search: Search = NoSearch(in_tiles=True)
    pixel_mm, patch = 1.25, 96
    if task.one_piece:
        search, pixel_mm, patch = (_VOLUME_SEARCH, 1.5, 64) if task.is_volume else (_PHOTO_PYRAMID, 1.5, 80)
    steps: list[Step]
    if task.is_volume:
        shading = FlattenShading(sigma_mm=25, tissue_divisor=2.4, floor=0.02, coarsening=4)
        steps = [_percentiles(0.5, 99, ceiling=3), Resample(pixel_mm=pixel_mm), shading]
    else:
        steps = [Resample(longest_side=512), _percentiles(None, 99.99, channel_wise=True)]
    is_large = task.one_piece and task.volume_ml is not None and task.volume_ml[0] >= _SMALLEST_SMOOTHED_ML
    return Plan(
        task=task,
        network=network,
        preprocessing=(*steps, ToNetworkInput(context_mm=3.5)),
        patch=patch,
        search=search,
        views=Views(
            passes=4, zooms=(1.0, 1.0, 0.833, 1.167), mirror=task.mirror, tile_overlap=0.4, pad_to_multiple=16, seed=0
        ),
        clean_up=CleanUp(smooth_mm=3 if is_large else 0, largest_piece=task.one_piece),
        review=Review(below=0.88, proportion=None),
        precision="auto",
        training=None,
    )


def _for_whole_slices(task: Task, network: Network) -> Plan:
    patch, min_max = 384 if task.is_volume else 256, _percentiles(0 if task.is_volume else None, 100)
    parts = {
        "preprocessing": [min_max, Resample(size=patch), ToNetworkInput(context_mm=None)],
        "patch": patch,
        "search": NoSearch(in_tiles=False),
        "views": {"zooms": [1.0], "mirror": False},
        "clean_up": {"smooth_mm": 0},
    }
    return _for_windows(task, network).with_parts(parts)


def _inheriting(plan: Plan, start: Plan) -> Plan:
    """The scale and the intensities stay. So does the rest, unless the task says something else about the object."""
    kept = ["preprocessing", "patch"]
    if all(getattr(plan.task, key) == getattr(start.task, key) for key in ("one_piece", "mirror", "volume_ml")):
        kept += ["search", "views", "clean_up", "review"]
    return plan.with_parts({name: getattr(start, name) for name in kept})


def _training(plan: Plan, is_fine_tuning: bool, has_pretrained_stem: bool) -> Training:
    is_volume = plan.task.is_volume
    return Training(
        epochs=6 if is_fine_tuning else 40,
        learning_rate=0.0003 if is_fine_tuning else 0.0012,
        frozen_layers=_PRETRAINED_STEM if has_pretrained_stem else [],
        # Photographs are mixed from black up, so that their colours move.
        mix_zero=0 if is_volume else -1,
        # A volume's channels are neighbouring slices, which must stay alike.
        colour=0 if is_volume else 0.5,
        # A photograph has no scale, so the search must know its object at many sizes.
        scale_range=(0.7, 1.65) if plan.fill else (0.75, 1.35),
        anywhere=0.15 if plan.task.one_piece else 0.5,
    )


def _percentiles(
    lower: float | None, upper: float, ceiling: float = 1, channel_wise: bool = False
) -> ScaleByPercentile:
    return ScaleByPercentile(
        lower=lower, upper=upper, ceiling=ceiling, channel_wise=channel_wise, padding_gap=0.1, sample_voxels=200_000
    )
