"""Reading the fields of a form."""

from typing import TypeVar

from fastapi import Form, Request, UploadFile

from objrec_gpu.core.errors import UsageError

Number = TypeVar("Number", int, float)


def multipart() -> object:
    return Form(media_type="multipart/form-data")


async def only_a_form(request: Request) -> None:
    """An option in the URL would otherwise be passed over in silence."""
    for name in request.query_params:
        raise UsageError(f"{name} is in the URL. This call takes all its fields in the form.")


def numbers(field: str, text: str | None, kind: type[Number]) -> tuple[Number, ...] | None:
    """With commas between them, and with or without the brackets of the command line."""
    if text is None:
        return None
    inside = text.strip("[] ")
    try:
        return tuple(map(kind, inside.split(","))) if inside else ()
    except ValueError:
        raise UsageError(f"{field}={text} is not a list of numbers with commas between them.") from None


def name_of(upload: UploadFile) -> str:
    return upload.filename or "the upload"
