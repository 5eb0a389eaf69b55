"""The rules that make a plan. None of them knows an organ: each looks at the task and at the training data."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ..errors import InputError
from ..model.plan import CleanUp, Network, Plan, Review, Training, Views
from ..model.searches import NoSearch, PhotoPyramid, Search, VolumeSearch
from ..model.steps import FlattenShading, Resample, ScaleByPercentile, ScaleByWindow, Step, ToNetworkInput
from ..model.task import Task
from .pieces_kept import pieces_per_structure, usual_count
from .profile import CaseProfile
from .scale import LARGEST_PATCH, LEAST_MARGIN, PIXELS_ACROSS, Sizes, choose_patch, choose_pixel

NORMALISATIONS = ("auto", "tissue", "hounsfield")
_DEFAULT_NETWORK = "dgseg.ResNetUNet"
_PRETRAINED_STEM = ["encoder.conv1", "encoder.bn1", "encoder.layer1"]
_EPOCHS, _MOST_EPOCHS, _FINE_TUNING_EPOCHS = 40, 70, 6
_SURROUNDING_HU = 100  # kept on either side of the structures' own values, so that their neighbours can be seen
_SEARCHED_FIELD = 1.5  # in patches: a smaller slice is as quickly segmented whole
# The most that context reaches and that smoothing blurs across slices, in mm and as a share of the thinnest structure.
_CONTEXT_MM, _CONTEXT_SHARE = 3.5, 0.4
_SMOOTH_MM, _SMOOTH_SHARE = 3.0, 0.2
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
    profiles: Sequence[CaseProfile] = (),
    start: Plan | None = None,
    options: Mapping[str, Any] | None = None,
    pretrained: bool = True,
    whole_slices: bool = False,
    normalisation: str = "auto",
    locate: bool | None = None,
    **parts: Any,
) -> Plan:
    """The plan for a training, with a reason for each choice.

    Args:
        network: by default the UNet on ResNet-18.
        profiles: of the training cases. Without any, the plan is for an organ of a few centimetres.
        start: the plan of a model that is fine-tuned; the images reach its weights as they did before.
        options: values that the user has set, by the names in `PLAN_OPTIONS`. The other choices fit these.
        pretrained: the encoder has ImageNet weights.
        whole_slices: as in the paper, resize each slice to the patch; otherwise the network sees windows of it.
        normalisation: "tissue" scales each image by its own brightness; "hounsfield" keeps a CT's units.
        locate: whether to search for one object first; None decides by the labels.
        parts: parts of the plan to change, as in `views={"zooms": [1.0]}`.
    """
    if start is not None and start.task.kind != task.kind:
        raise InputError(f"The model to start from takes {start.task.kind}s, and the task {task.kind}s.")
    if normalisation not in NORMALISATIONS:
        raise InputError(f"normalisation is '{normalisation}'; choose {', '.join(NORMALISATIONS)}.")
    network = network or Network(name=_DEFAULT_NETWORK, arguments={"out_channels": task.channels})
    planner = _Planner(task, profiles, options or {})
    plan = planner.for_windows(network, normalisation, locate)
    if whole_slices:
        plan = _for_whole_slices(plan)
    elif start is not None:
        plan = _inheriting(plan, start)
    training_changes = {"training": parts.pop("training", {})}
    plan = plan.with_parts(parts)
    has_pretrained_stem = pretrained and network.name == _DEFAULT_NETWORK
    training, reason = planner.training(plan, start is not None, has_pretrained_stem)
    plan = plan.with_parts({"training": training, "reasons": {"epochs": reason}}).with_parts(training_changes)
    return plan.with_options(options or {})


class _Planner:
    """Each rule notes its reason under the name of the option that overrules it."""

    def __init__(self, task: Task, profiles: Sequence[CaseProfile], options: Mapping[str, Any]) -> None:
        self.task, self.profiles, self.options = task, profiles, options
        self.sizes = Sizes.of(profiles) if profiles else None
        self.reasons: dict[str, str] = {}
        # The task's own word wins. Where it is silent, the labels tell.
        self.pieces = 1 if task.one_piece else None
        self.reasons["pieces"] = f"the task says one_piece: {str(task.one_piece).lower()}"
        if "one_piece" not in task.model_fields_set:
            self.pieces = usual_count([one.together.pieces for one in profiles])
            self.reasons["pieces"] = (
                "the training labels have that many" if self.pieces else "the training labels show no usual number"
            )

    def for_windows(self, network: Network, normalisation: str, locate: bool | None) -> Plan:
        task = self.task
        search: Search
        if not task.is_volume and (task.one_piece if locate is None else locate):
            resampling, patch, search = Resample(longest_side=512), 80, _PHOTO_PYRAMID
            self.reasons["locate"] = self.reasons["patch"] = "one object in a photograph is zoomed to a fixed size"
        else:
            pixel, patch = self._scale()
            resampling = Resample(pixel_mm=pixel) if task.is_volume else Resample(longest_side=round(1 / pixel))
            search = self._search(pixel * patch, locate)
        thickness = self.sizes.thickness if self.sizes and task.is_volume else np.inf
        context = ToNetworkInput(context_mm=round(min(_CONTEXT_MM, _CONTEXT_SHARE * thickness), 2))
        smooth_mm = round(min(_SMOOTH_MM, _SMOOTH_SHARE * thickness), 2) if task.is_volume and self.pieces else 0
        if task.is_volume:
            self.reasons["context_mm"] = "near enough to stay within the thinnest structure"
            self.reasons["smooth_mm"] = (
                "well below the thinnest structure" if smooth_mm else "smoothing could erase a small piece"
            )
        is_learnt = task.channels > 1 and "one_piece" not in task.model_fields_set
        return Plan(
            task=task,
            network=network,
            preprocessing=(*self._intensities(resampling, normalisation), context),
            patch=patch,
            search=search,
            views=Views(
                passes=4, zooms=(1, 1, 0.833, 1.167), mirror=task.mirror, tile_overlap=0.4, pad_to_multiple=16, seed=0
            ),
            clean_up=CleanUp(
                smooth_mm=smooth_mm,
                pieces=self.pieces,
                corners_connect=not task.one_piece,
                pieces_per_structure=pieces_per_structure(self.profiles, task) if is_learnt else {},
            ),
            review=Review(below=0.88, proportion=None),
            precision="auto",
            training=None,
            reasons=self.reasons,
        )

    def _scale(self) -> tuple[float, int]:
        """The pixel size, in mm or as a share of a photograph's longer side, and the patch."""
        if self.sizes is None:
            return (1.5, 64) if self.task.is_volume else (1 / LARGEST_PATCH, LARGEST_PATCH)
        option = "pixel_mm" if self.task.is_volume else "longest_side"
        pixel, self.reasons[option] = choose_pixel(self.sizes, self.task)
        if isinstance(given := self.options.get(option), (int, float)) and given > 0:
            pixel = given if self.task.is_volume else 1 / given
        patch, self.reasons["patch"] = choose_patch(self.sizes, pixel)
        return pixel, given if isinstance(given := self.options.get("patch"), int) else patch

    def _search(self, patch_side: float, locate: bool | None) -> Search:
        is_small = self.sizes is None or self.sizes.field > _SEARCHED_FIELD * patch_side
        if locate is not None:
            self.reasons["locate"] = "set by an option"
        elif self.task.is_volume and self.pieces == 1:
            locate = is_small or self.task.one_piece
            self.reasons["locate"] = "there is one object to find" if locate else "the object fills most of each slice"
        else:
            self.reasons["locate"] = "a search is for one object in a volume, or one that the task declares"
        if not locate:
            return NoSearch(in_tiles=True)
        # A wider window would have to be shrunk, and lose the resolution that the network was trained at.
        room = patch_side / self.sizes.width if self.sizes else np.inf
        return _VOLUME_SEARCH.changed(margin=round(float(np.clip(room, LEAST_MARGIN, _VOLUME_SEARCH.margin)), 2))

    def _intensities(self, resampling: Resample, normalisation: str) -> list[Step]:
        if not self.task.is_volume:
            return [resampling, _percentiles(None, 99.99, channel_wise=True)]
        is_ct = bool(self.profiles) and all(one.has_hounsfield_units for one in self.profiles)
        self.reasons["normalisation"] = "the scans hold Hounsfield units" if is_ct else "the scans have no fixed units"
        if normalisation != "auto":
            is_ct, self.reasons["normalisation"] = normalisation == "hounsfield", "set by an option"
        if is_ct:
            inside = [one.values_inside for one in self.profiles] or [(-1000, 1000)]
            low, high = np.percentile(inside, (10, 90), axis=0).diagonal().round().tolist()
            return [ScaleByWindow(low=low - _SURROUNDING_HU, high=high + _SURROUNDING_HU), resampling]
        shading = FlattenShading(sigma_mm=25, tissue_divisor=2.4, floor=0.02, coarsening=4)
        return [_percentiles(0.5, 99, ceiling=3), resampling, shading]

    def training(self, plan: Plan, is_fine_tuning: bool, has_pretrained_stem: bool) -> tuple[Training, str]:
        """The numbers, and the reason for the number of epochs."""
        is_volume, pixel = plan.task.is_volume, plan.pixel_mm or 1 / (plan.longest_side or plan.patch)
        epochs, reason = _EPOCHS, "enough for thick structures"
        if is_fine_tuning:
            epochs, reason = _FINE_TUNING_EPOCHS, "a trained model needs few"
        elif self.sizes and plan.fill is None and self.sizes.thickness < PIXELS_ACROSS * pixel:
            epochs = max(_EPOCHS, min(_MOST_EPOCHS, int(_EPOCHS * (LARGEST_PATCH / plan.patch) ** 2)))
            reason = "thin structures get as many as a quarter of an hour allows"
        fits_the_patch = self.sizes is not None and self.sizes.width <= pixel * plan.patch
        is_centred = plan.search.way != "whole" or (plan.clean_up.pieces is not None and fits_the_patch)
        training = Training(
            epochs=epochs,
            learning_rate=0.0003 if is_fine_tuning else 0.0012,
            frozen_layers=_PRETRAINED_STEM if has_pretrained_stem else [],
            # Photographs are mixed from black up, so that their colours move.
            mix_zero=0 if is_volume else -1,
            # A volume's channels are neighbouring slices, which must stay alike.
            colour=0 if is_volume else 0.5,
            # A Hounsfield unit means the same at every site, so the network may rely on it.
            restyling=0.15 if plan.normalisation == "hounsfield" else 1,
            # A photograph has no scale, so the search must know its object at many sizes.
            scale_range=(0.7, 1.65) if plan.fill else (0.75, 1.35),
            centred=is_centred,
            anywhere=0.15 if is_centred else 0.5,
            flat=0.02,
            fixed_norms=0.25,
        )
        return training, reason


def _for_whole_slices(plan: Plan) -> Plan:
    is_volume = plan.task.is_volume
    patch, min_max = 384 if is_volume else 256, _percentiles(0 if is_volume else None, 100)
    parts = {
        "preprocessing": [min_max, Resample(size=patch), ToNetworkInput(context_mm=None)],
        "patch": patch,
        "search": NoSearch(in_tiles=False),
        "views": {"zooms": [1.0], "mirror": False},
        "clean_up": {"smooth_mm": 0},
        "reasons": {name: "as in the paper" for name in plan.reasons if name != "pieces"},
    }
    return plan.with_parts(parts)


def _inheriting(plan: Plan, start: Plan) -> Plan:
    """The scale and the intensities stay. So does the rest, unless the task is about another object."""
    kept, reasons = ["preprocessing", "patch"], {"normalisation", "pixel_mm", "longest_side", "context_mm", "patch"}
    if all(getattr(plan.task, key) == getattr(start.task, key) for key in ("structures", "one_piece", "mirror")):
        kept, reasons = [*kept, "search", "views", "clean_up", "review"], set(plan.reasons)
    inherited = dict.fromkeys(sorted(reasons & plan.reasons.keys()), "as in the model that is fine-tuned")
    return plan.with_parts({name: getattr(start, name) for name in kept} | {"reasons": inherited})


def _percentiles(
    lower: float | None, upper: float, ceiling: float = 1, channel_wise: bool = False
) -> ScaleByPercentile:
    return ScaleByPercentile(
        lower=lower, upper=upper, ceiling=ceiling, channel_wise=channel_wise, padding_gap=0.1, sample_voxels=200_000
    )
