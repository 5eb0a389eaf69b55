"""What each command does. Each imports what it needs itself, so that segmenting does not wait for training's code."""

from argparse import Namespace
from collections.abc import Callable
from pathlib import Path
from typing import Any

from ..errors import InputError, nearest
from ..system.hardware import INFERENCE_BLOCK, TRAINING_BLOCK, reuse_freed_memory

_PREDICT_OPTIONS = ("device", "weights", "passes", "precision", "review_below", "pixel_mm", "patch", "fill")


def predict(options: Namespace) -> None:
    from ..batch.predict import predict

    reuse_freed_memory(INFERENCE_BLOCK)
    switches = {"probabilities": options.probabilities, "dicom_seg": options.dicom_seg, "series": options.series}
    predict(options.inputs, options.output, options.model, **switches, **_only(options.config, _PREDICT_OPTIONS))


def train(options: Namespace) -> None:
    from ..training.train import train

    reuse_freed_memory(TRAINING_BLOCK)
    named = {key: getattr(options, key) for key in ("holdout", "task", "recipe", "method", "init")}
    train(options.data, options.output, **named, **options.config)


def check(options: Namespace) -> None:
    from ..data.check import check_cases, summarise
    from ..data.split import find_cases
    from ..planning.explanation import explain
    from ..settings.overlays import load_task
    from ..training.setup import set_up

    task = load_task(options.task or "prostate")
    cases = find_cases(options.data, task)
    print(summarise(check_cases(cases, task), task))
    if any(case.part in ("", "train") for case in cases):
        print(explain(set_up({"dataset_dir": options.data}, options.task, afresh=True).plan))
    print("No problems found.")


def evaluate(options: Namespace) -> None:
    from ..evaluation.evaluate import evaluate

    reuse_freed_memory(INFERENCE_BLOCK)
    scored = {key: getattr(options, key) for key in ("model", "predictions", "site", "protocol")}
    evaluate(options.data, options.task, output_dir=options.output, **scored, **_only(options.config, ("device",)))


def benchmark(options: Namespace) -> None:
    from .benchmark_command import benchmark

    reuse_freed_memory(TRAINING_BLOCK)
    benchmark(options, options.config)


def export(options: Namespace) -> None:
    from ..bundle.export import export_bundle

    print(f"Exported to {export_bundle(options.model, options.output, options.torchscript, options.onnx)}.")


def label(options: Namespace) -> None:
    from ..label.launch import serve

    serve(Path(options.studies), options.model, options.host, options.port)


def _only(given: dict[str, Any], known: tuple[str, ...]) -> dict[str, Any]:
    for name in (name for name in given if name not in known):
        raise InputError(f"There is no option '{name}'.{nearest(name, known)}")
    return given


COMMANDS: dict[str, Callable[[Namespace], None]] = {
    command.__name__: command for command in (predict, train, check, evaluate, benchmark, export, label)
}
