"""A line of a grid, and the method that its name promises."""

import re
from dataclasses import dataclass
from pathlib import Path

from ..errors import InputError
from ..model.folder import HOME
from ..settings.literal import refuse_programs
from ..system.config_files import Config

BASELINE = "erm"
_PAPER_METHOD = "uncertainty"
_SWITCHES = {"use_amplitude_mix", "use_consistency", "use_uncertainty"}
# Options that only the paper's method reads.
_PAPER_OPTIONS = {
    *_SWITCHES,
    *("beta", "mix_alpha", "mix_window", "ema_momentum", "ema_warm_up", "mc_passes"),
    *("consistency_loss", "monte_carlo", "loss::uncertainty_scale"),
}
_NAME = re.compile(r"\w[\w.+-]*")


@dataclass(frozen=True)
class Variant:
    """A row of the tables.

    Attributes:
        method: one of `configs/methods`, or such a file.
        options: entries of `train.yaml`, as literal values.
    """

    name: str
    method: str
    options: Config


def read_variant(name: str, line: object, source: str) -> Variant:
    is_mapping = isinstance(line, dict) and all(isinstance(key, str) for key in line)
    if not (isinstance(line, dict) and is_mapping and _NAME.fullmatch(name)):
        raise InputError(f"{source} needs lines like 'my_variant: {{method: erm, batch_size: 4}}'.")
    refuse_programs(line, source)
    options = {key: value for key, value in line.items() if key != "method"}
    method = line["method"] if "method" in line else _method_named_by(name, options, source)
    if not isinstance(method, str):
        raise InputError(f"{source}: the method of {name} must be a name, such as erm, or a file.")
    variant = Variant(name, method.lower() if method.lower() in _shipped_methods() else method, options)
    _refuse_misleading_name(variant, source)
    return variant


def option_id(key: str) -> str:
    """One spelling for MONAI's several: `a#b` is `a::b`, and `+a` adds to `a`."""
    return key.lstrip("+").replace("#", "::")


def _shipped_methods() -> set[str]:
    return {path.stem for path in (HOME / "configs" / "methods").glob("*.yaml")}


def _words(name: str) -> list[str]:
    return re.findall(r"[^\W\d_]+", name.lower())


def _method_named_by(name: str, options: Config, source: str) -> str:
    """For a line that gives no method: the one in its name, or else the paper's."""
    named = _shipped_methods().intersection(_words(name)) or {_PAPER_METHOD}
    ids = {part for key in map(option_id, options) for part in (key, key.partition("::")[0])}
    if ids & _PAPER_OPTIONS and name.lower() not in named:
        if named == {BASELINE} and "+" in name:  # a step of an ablation, such as erm+fourier
            return _PAPER_METHOD
        named.add(_PAPER_METHOD)
    if len(named) > 1:
        raise InputError(f"{source}: {name} could train {' or '.join(sorted(named))}. Add 'method: NAME' to its line.")
    return named.pop()


def _refuse_misleading_name(variant: Variant, source: str) -> None:
    name, shipped, words = variant.name.lower(), _shipped_methods(), _words(variant.name)
    if name in shipped:
        is_misleading = Path(variant.method).stem.lower() != name
        for switch in sorted(_SWITCHES.intersection(variant.options)):
            if str(variant.options[switch]).lower() != str(name == _PAPER_METHOD).lower():
                raise InputError(f"{source}: {variant.name} sets {switch}, so it is not that method. Rename the line.")
    else:
        # "erm+fourier" is more than erm, and a user's own method may be named after the one that it extends.
        starts_with_method = bool(words) and words[0] in shipped and "+" not in name
        is_misleading = starts_with_method and variant.method in shipped.difference(words)
    if is_misleading:
        raise InputError(
            f"{source}: {variant.name} is named after one method and would train another, {variant.method}. "
            "Rename the line, or change its method."
        )
