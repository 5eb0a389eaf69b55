"""MONAI Label's web application, closed to other web pages. Any app can use it, as `--uvicorn_app`.

MONAI Label's own origin setting is no way to do this: with it set, the server fails to start.
"""

import os
from typing import Any
from urllib.parse import urlsplit

from monailabel.app import app as monai_label
from starlette.datastructures import Headers
from starlette.responses import PlainTextResponse

_LOOPBACK = ("127.0.0.1", "localhost", "::1")


def _is_foreign(headers: Headers) -> bool:
    """CORS only hides replies. Another page could still send requests, or point its own name at loopback."""
    host = headers.get("host", "")
    if os.environ.get("DGSEG_LABEL_HOST", "127.0.0.1") in _LOOPBACK and urlsplit(f"//{host}").hostname not in _LOOPBACK:
        return True
    if "origin" in headers:
        return bool(urlsplit(headers["origin"]).netloc != host)
    embedded = headers.get("sec-fetch-dest", "document") != "document"
    return bool(embedded and headers.get("sec-fetch-site") in ("cross-site", "same-site"))


async def app(scope: Any, receive: Any, send: Any) -> None:
    refused = scope["type"] != "lifespan" and _is_foreign(Headers(scope=scope))
    handler = PlainTextResponse("This server answers only its own origin.", 403) if refused else monai_label
    await handler(scope, receive, send)
