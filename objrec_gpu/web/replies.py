"""JSON responses, and the one that each kind of failure gets."""

import errno
import json
from http import HTTPStatus
from typing import Any

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from starlette.exceptions import HTTPException

from objrec_gpu.core.errors import BusyError, ImageError, LackingFeaturesError, ObjrecError, UsageError
from objrec_gpu.engine.collection import UnknownImageError

_KINDS = [
    (LackingFeaturesError, 409, "lacks_features"),
    (BusyError, 409, "busy"),
    (UnknownImageError, 404, "not_found"),
    (UsageError, 422, "bad_request"),
    (ImageError, 422, "bad_image"),
]


class Json(JSONResponse):
    """In ASCII, since a file name need not be UTF-8. For that reason too, answers do not pass through pydantic."""

    def render(self, content: Any) -> bytes:
        return json.dumps(content, allow_nan=False, separators=(",", ":")).encode()


def problem(status: int, kind: str, cause: str, lacks: str | None = None) -> Json:
    return Json({"error": cause, "kind": kind, "lacks": lacks}, status)


def answer_failures(app: FastAPI) -> None:
    for failure in (ObjrecError, OSError, Exception):  # only the last is also logged, with its traceback
        app.add_exception_handler(failure, _failed)
    app.exception_handler(RequestValidationError)(_invalid)
    app.exception_handler(HTTPException)(_refused)


async def _failed(request: Request, error: Exception) -> Json:
    for failure, status, kind in _KINDS:
        if isinstance(error, failure):
            return problem(status, kind, str(error), getattr(error, "method", None))
    if isinstance(error, OSError) and error.errno in (errno.EACCES, errno.EPERM, errno.EROFS):
        return problem(403, "forbidden", f"The server has no permission for {error.filename}: {error.strerror}.")
    is_known = isinstance(error, ObjrecError | OSError)
    return problem(500, "failed", str(error) if is_known else f"{error!r}. The server's log has the traceback.")


async def _invalid(request: Request, error: RequestValidationError) -> Json:
    causes: dict[str, str] = {}
    for one in error.errors():
        field = str(one["loc"][:2][-1])
        causes.setdefault(field, "not a field of this call" if one["type"] == "extra_forbidden" else one["msg"])
    return problem(422, "bad_request", "; ".join(f"{field}: {cause}" for field, cause in causes.items()) + ".")


async def _refused(request: Request, error: HTTPException) -> Json:
    kind = {404: "not_found", 413: "too_large"}.get(error.status_code, "bad_request")
    cause = error.detail
    if cause == HTTPStatus(error.status_code).phrase:
        cause = f"There is no {request.method} {request.scope['path']}. /openapi.json lists what there is."
    response = problem(error.status_code, kind, cause)
    response.headers.update(error.headers or {})
    return response
