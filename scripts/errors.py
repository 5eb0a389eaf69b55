"""Errors that a user can act on."""

import difflib
import importlib.util
from collections.abc import Iterable, Iterator
from contextlib import contextmanager


class InputError(ValueError):
    """A fault in what the user gave, or in how a run went; the command line shows it without a traceback."""


class NotAScanError(InputError):
    """A sound file that is not for this model: a batch lists it as skipped, not as failed."""


class TooFewSitesError(InputError):
    """Sound data that a method cannot train on: a benchmark leaves that method out, and does not fail."""


@contextmanager
def blaming(source: object) -> Iterator[None]:
    """Put the file's name in front of whatever goes wrong with it."""
    try:
        yield
    except InputError as error:
        raise type(error)(f"{source}: {error}") from None
    except Exception as error:  # each reader has errors of its own for a damaged file
        cause = str(error).strip().splitlines() or [type(error).__name__]
        raise InputError(f"{source}: it cannot be read, and may be damaged or cut short ({cause[-1]})") from error


def require_extra(feature: str, module: str, extra: str) -> None:
    if not importlib.util.find_spec(module):
        raise InputError(f'{feature} needs an extra. In the dgseg folder, run: pip install ".[{extra}]"')


def input_error_behind(error: BaseException | None) -> InputError | None:
    """The `InputError` that MONAI wrapped on its way out of a config or a transform, if there is one."""
    while error is not None and not isinstance(error, InputError):
        error = error.__cause__
    return error


def nearest(name: str, known: Iterable[str]) -> str:
    """A "Did you mean" sentence, or nothing when no known name is close."""
    matches = difflib.get_close_matches(name, list(known), n=1)
    return f" Did you mean '{matches[0]}'?" if matches else ""
