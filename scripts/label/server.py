"""MONAI Label's web application, closed to other web pages, and telling its client why a request failed.

Any app can use it, as `--uvicorn_app`. MONAI Label's own origin setting is no way to close it: with that set,
the server fails to start.
"""

import logging
import os
from typing import Any
from urllib.parse import urlsplit

from monailabel.app import app as monai_label
from monailabel.interfaces.utils.app import app_instance
from starlette.concurrency import run_in_threadpool
from starlette.datastructures import Headers
from starlette.responses import JSONResponse, PlainTextResponse

from ..errors import InputError

_LOOPBACK = ("127.0.0.1", "localhost", "::1")
_UNPROCESSABLE = 422
logger = logging.getLogger(__name__)


def _is_foreign(headers: Headers) -> bool:
    """CORS only hides replies. Another page could still send requests, or point its own name at loopback."""
    host = headers.get("host", "")
    if os.environ.get("DGSEG_LABEL_HOST", "127.0.0.1") in _LOOPBACK and urlsplit(f"//{host}").hostname not in _LOOPBACK:
        return True
    if "origin" in headers:
        return bool(urlsplit(headers["origin"]).netloc != host)
    embedded = headers.get("sec-fetch-dest", "document") != "document"
    return bool(embedded and headers.get("sec-fetch-site") in ("cross-site", "same-site"))


@monai_label.middleware("http")
async def _explain_failures(request: Any, handle: Any) -> Any:
    """MONAI Label itself answers "Internal Server Error", and Slicer shows no more than the answer."""
    try:
        # A training runs in the background, where Slicer does not see its errors.
        if request.method == "POST" and request.url.path.startswith("/train/"):
            await run_in_threadpool(getattr(app_instance(), "check_before_training", lambda: None))
        return await handle(request)
    except Exception as error:
        cause: BaseException | None = error
        # By name, as a bundle in the stock app has its own copy of the class.
        while cause is not None and InputError.__name__ not in (kind.__name__ for kind in type(cause).__mro__):
            cause = cause.__cause__
        if cause is None:
            raise
        logger.warning("%s", cause)
        return JSONResponse({"detail": str(cause)}, _UNPROCESSABLE)


async def app(scope: Any, receive: Any, send: Any) -> None:
    refused = scope["type"] != "lifespan" and _is_foreign(Headers(scope=scope))
    handler = PlainTextResponse("This server answers only its own origin.", 403) if refused else monai_label
    await handler(scope, receive, send)
