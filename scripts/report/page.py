"""The offline page that shows a batch's results."""

import base64
from collections import Counter
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import jinja2

from ..system.files import atomic_write


def write_report(path: Path, results: Sequence[Any], picture_of: Callable[[str], bytes]) -> None:
    """Failures first, then the least confident. Pictures are streamed, so memory does not grow with the batch."""
    environment = jinja2.Environment(autoescape=True, trim_blocks=True, lstrip_blocks=True)
    template = environment.from_string(Path(__file__).with_name("report.html.jinja").read_text("utf-8"))
    page = template.stream(
        counts=Counter(result.status for result in results),
        failed=[result for result in results if result.status == "failed"],
        skipped=[result for result in results if result.status == "skipped"],
        segmented=sorted((r for r in results if r.confidence is not None), key=lambda r: r.confidence or 0.0),
        picture=lambda result: base64.b64encode(picture_of(result.case)).decode(),
    )
    with atomic_write(path) as stream:
        page.dump(stream, encoding="utf-8", errors="backslashreplace")
