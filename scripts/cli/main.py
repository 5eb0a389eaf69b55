"""The command line's grammar. It imports nothing heavy, so `--help` answers at once."""

import argparse
import sys
from collections.abc import Sequence
from typing import Any

from ..errors import InputError, nearest
from ..version import __version__
from .startup import console_log, quick_imports

_MODEL = "prostate, fundus, or a run's or an exported bundle's folder"
_TASK = "prostate (default), fundus, or a task file"
_DATA = "a folder that holds one folder per site, or a JSON datalist"
_RECIPE = "paper, or an overlay file (default: the laptop recipe)"
_GRID = "methods (default), ablation, beta, momentum, budget, or files"
_PROTOCOLS = ("strict", "literature")
_MORE = "Any key of configs/train.yaml is an option too, as in {}."
_PREDICT_MORE = "More options: --device, --weights, --passes, --precision, --review_below, --pixel_mm, --patch, --fill."


def build_parser(inputs_first: bool = True) -> tuple[argparse.ArgumentParser, dict[str, argparse.ArgumentParser]]:
    models = "+" if inputs_first else 1  # in front of the inputs, --model must not take them too
    parser = argparse.ArgumentParser(
        "dgseg", description="Segmentation that holds up at an unseen site, and shows where it is unsure."
    )
    parser.add_argument("--version", action="version", version=f"dgseg {__version__}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def command(name: str, summary: str, epilog: str | None = None) -> argparse.ArgumentParser:
        added = commands.add_parser(name, help=summary, description=summary, epilog=epilog, allow_abbrev=False)
        added.set_defaults(config={})
        return added

    predict = command("predict", "segment scans or photographs", _PREDICT_MORE)
    predict.add_argument("inputs", nargs="+", metavar="FILE_OR_FOLDER")
    predict.add_argument("-o", "--output", required=True, metavar="OUT")
    predict.add_argument(
        "--model", action="extend", nargs=models, help=f"{_MODEL}; several make an ensemble (default: by kind of image)"
    )
    predict.add_argument("--probabilities", action="store_true", help="also write each structure's probability")
    predict.add_argument(
        "--dicom-seg", "--dicom_seg", action="store_true", help="also write a DICOM SEG for each DICOM series"
    )
    predict.add_argument(
        "--series", action="append", default=[], help="segment only this DICOM series: its number, UID or description"
    )

    train = command("train", "train a model, or continue a stopped run", _MORE.format("--batch_size 8"))
    train.add_argument("data", metavar="DATA", help=_DATA)
    train.add_argument("-o", "--output", required=True, metavar="RUN")
    train.add_argument("--holdout", metavar="SITE", help="leave this site out, and score it at the end")
    train.add_argument("--task", help=_TASK)
    train.add_argument("--recipe", help=_RECIPE)
    train.add_argument(
        "--method", help="uncertainty (default), erm, jigen, bigaug, saml, feddg, dofe, dsir, cutmix, mixup, or a file"
    )
    train.add_argument("--epochs", action=_ConfigOption, dest="config", metavar="N")
    train.add_argument("--init", metavar="MODEL", help=f"fine-tune from {_MODEL}")

    check = command("check", "list every problem of a labelled data set")
    check.add_argument("data", metavar="DATA", help=_DATA)
    check.add_argument("--task", help=_TASK)

    evaluate = command("evaluate", "score a model, or masks from any tool", "--device cpu chooses the device.")
    evaluate.add_argument("data", metavar="DATA", help=_DATA)
    scored = evaluate.add_mutually_exclusive_group(required=True)
    scored.add_argument("--model", action="extend", nargs=models, help=f"{_MODEL}; several make an ensemble")
    scored.add_argument("--predictions", metavar="FOLDER", help="masks named after their images")
    evaluate.add_argument("--site", "--holdout", help="score only this site")
    evaluate.add_argument("--task", help=f"for --predictions: {_TASK}")
    evaluate.add_argument("--protocol", choices=_PROTOCOLS, default="strict")
    evaluate.add_argument("-o", "--output", metavar="OUT", help="write metrics.csv here")

    benchmark = command("benchmark", "compare methods, leaving each site out", _MORE.format("--epochs 16"))
    benchmark.add_argument("data", metavar="DATA", nargs="?", help=f"{_DATA}; without it, only rebuild the tables")
    benchmark.add_argument("-o", "--output", required=True, metavar="FOLDER")
    benchmark.add_argument("--grid", nargs="+", default=["methods"], help=_GRID)
    benchmark.add_argument("--task", default="prostate", help=_TASK)
    benchmark.add_argument("--recipe", help=_RECIPE)
    benchmark.add_argument("--sites", nargs="+", metavar="SITE", help="hold out only these (default: each)")
    benchmark.add_argument("--seeds", nargs="+", type=int, default=[0], metavar="N")
    benchmark.add_argument("--protocol", choices=_PROTOCOLS, default="strict", help="of the tables")
    benchmark.add_argument("--dry-run", action="store_true", help="list the runs and stop")
    benchmark.add_argument("--executor", choices=("local", "slurm"), help="run each job through submitit")
    benchmark.add_argument("--parallel", type=int, default=1, metavar="N", help="jobs at once with the local executor")
    benchmark.add_argument(
        "--submitit", nargs="+", type=_key_and_value, default=[], metavar="KEY=VALUE", help="such as gpus_per_node=1"
    )

    export = command("export", "write a self-contained MONAI bundle")
    export.add_argument("model", metavar="MODEL", help=_MODEL)
    export.add_argument("-o", "--output", required=True, metavar="BUNDLE")
    export.add_argument("--torchscript", action="store_true", help="also write models/model.ts")
    export.add_argument("--onnx", action="store_true", help="also write models/model.onnx")

    label = command("label", "start a MONAI Label server on a folder of images")
    label.add_argument("studies", metavar="STUDIES")
    label.add_argument("--model", help=f"to start from: {_MODEL} (default: by kind of image)")
    label.add_argument("--host", default="127.0.0.1", help="any other address opens the images to that network")
    label.add_argument("--port", type=int, default=8000)
    return parser, commands.choices


def _accept_config_options(parser: argparse.ArgumentParser, words: Sequence[str]) -> None:
    """Config entries are too many, and too nested, to declare ahead. So each one that is typed is declared now."""
    for flag in dict.fromkeys(word.partition("=")[0] for word in words if word.startswith("--") and word != "--"):
        if flag in parser._option_string_actions:
            continue
        if parser.epilog is None:
            raise InputError(f"There is no option '{flag}'.{nearest(flag, parser._option_string_actions)}")
        parser.add_argument(flag, action=_ConfigOption, nargs="?", dest="config", help=argparse.SUPPRESS)


class _ConfigOption(argparse.Action):
    """Collects each value under its key."""

    def __call__(
        self, parser: argparse.ArgumentParser, namespace: argparse.Namespace, values: Any, flag: str | None = None
    ) -> None:
        assert flag is not None
        if values is None:
            declared = [name for name in parser._option_string_actions if name != flag]
            raise InputError(f"'{flag}' is no option, or needs a value.{nearest(flag, declared)}")
        namespace.config = {**namespace.config, flag[2:].replace("-", "_"): _literal(values)}


def _literal(text: str) -> Any:
    """A number, a list or a mapping as Python writes it, as on MONAI's own command line; anything else is text."""
    from fire.parser import DefaultParseValue

    # It would take the rest of a path for a comment.
    return text if "#" in text else DefaultParseValue(text)


def _key_and_value(text: str) -> tuple[str, Any]:
    key, _, value = text.partition("=")
    return key, _literal(value)


def main(arguments: Sequence[str] | None = None) -> None:
    words = list(sys.argv[1:] if arguments is None else arguments)
    parser, subparsers = build_parser(inputs_first=not "".join(words[1:2]).startswith("-"))
    try:
        if words and words[0] in subparsers:
            _accept_config_options(subparsers[words[0]], words)
        options = parser.parse_args(words)
        # A program that calls this function may go on to train, so only the real command goes without packages.
        with quick_imports(options.command if arguments is None else ""):
            import monai  # noqa: F401

            from .commands import COMMANDS
        with console_log():
            COMMANDS[options.command](options)
    except (InputError, OSError) as error:
        sys.exit(f"error: {error}")
    except KeyboardInterrupt:
        print("\nStopped. The same command continues from here.", file=sys.stderr)
        sys.exit(130)
