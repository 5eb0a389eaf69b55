"""What each command does."""

from argparse import Namespace
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from fire.parser import DefaultParseValue

from ..bundle.export import export_bundle
from ..data.check import check_cases, summarise
from ..data.split import find_cases
from ..errors import InputError, nearest
from ..label.launch import serve
from ..model.folder import config_file, find_model
from ..settings.merging import run_config
from ..settings.overlays import load_task, task_overlay, training_layers
from ..settings.reading import Config, Verbatim
from .benchmark_command import benchmark


def run(options: Namespace, extra: Sequence[str], flags: Sequence[str]) -> None:
    _COMMANDS[options.command](options, _config_options(extra, flags))


def predict(options: Namespace, overrides: Config) -> None:
    inputs = _given(dataset_dir=options.inputs, output_dir=options.output)
    switches = {"probabilities": options.probabilities, "dicom_seg": options.dicom_seg}
    files = [config_file("inference")]
    if options.model:
        # The first model's own config runs, so that options such as --passes apply to it.
        first = find_model(options.model[0])
        files = first.configs("inference")
        inputs |= _given(bundle_root=first.root, weights=first.weights, model=options.model)
    run_config("inference", files, {**inputs, **switches, **overrides})


def train(options: Namespace, overrides: Config) -> None:
    layers = training_layers(options.task, options.recipe, options.method, options.init)
    given = _given(dataset_dir=options.data, output_dir=options.output, holdout=options.holdout, init=options.init)
    run_config(
        "training", layers, {**given, **({} if options.epochs is None else {"epochs": options.epochs}), **overrides}
    )


def check(options: Namespace, overrides: Config) -> None:
    task = load_task(options.task or "prostate")
    print(summarise(check_cases(find_cases(options.data, task), task), task))
    print("No problems found.")


def evaluate(options: Namespace, overrides: Config) -> None:
    given = _given(
        dataset_dir=options.data,
        output_dir=options.output,
        model=options.model,
        predictions=options.predictions,
        site=options.site,
    )
    task = {"task": task_overlay(options.task)["task"]} if options.task else {}
    run_config("evaluation", [config_file("evaluate")], {**given, **task, "protocol": options.protocol, **overrides})


def export(options: Namespace, overrides: Config) -> None:
    print(f"Exported to {export_bundle(options.model, options.output, options.torchscript, options.onnx)}.")


def label(options: Namespace, overrides: Config) -> None:
    serve(Path(options.studies), options.model, options.host, options.port)


def _given(**values: Any) -> Config:
    return {
        key: [Verbatim(item) for item in value] if isinstance(value, list) else Verbatim(value)
        for key, value in values.items()
        if value is not None
    }


def _config_options(words: Sequence[str], flags: Sequence[str]) -> Config:
    """Each `--key=value`, read as MONAI's own command line reads it."""
    options = {}
    for word in words:
        flag, has_value, value = word.partition("=")
        if not flag.startswith("--"):
            raise InputError(f"Did not expect '{flag}'.")
        if not has_value:
            raise InputError(f"'{flag}' is no option, or needs a value.{nearest(flag, flags)}")
        options[flag[2:].replace("-", "_")] = DefaultParseValue(value)
    return options


_COMMANDS: dict[str, Callable[[Namespace, Config], None]] = {
    command.__name__: command for command in (predict, train, check, evaluate, export, label, benchmark)
}
