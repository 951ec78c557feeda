"""The stored images: listing, showing, adding and removing them."""

from pathlib import PureWindowsPath
from typing import Annotated, Any, Literal

from anyio import to_thread
from fastapi import APIRouter, Depends, Path, Query, Response, UploadFile

from objrec_gpu.core.errors import ImageError, UsageError
from objrec_gpu.engine.collection import Stored, id_of
from objrec_gpu.images.decode import Selection, require_picture, select
from objrec_gpu.store.catalogue import INSIDE_INDEX
from objrec_gpu.web import schemas
from objrec_gpu.web.pictures import cut_out, naming, original_of, preview_of
from objrec_gpu.web.replies import Json
from objrec_gpu.web.routes.forms import multipart, name_of, numbers, only_a_form
from objrec_gpu.web.service import Service, Serving

router = APIRouter(prefix="/images", tags=["images"])

ImageId = Annotated[str, Path(alias="id", pattern=schemas.ID_PATTERN)]


class Jpeg(Response):
    media_type = "image/jpeg"

    def __init__(self, content: bytes, status_code: int = 200) -> None:
        super().__init__(content, status_code, {"cache-control": "private, max-age=60"})


_AS_JPEG: dict[str, Any] = {"response_class": Response, "responses": {200: {"content": {Jpeg.media_type: {}}}}}


@router.get("", response_model=schemas.Page)
def list_images(
    service: Serving,
    start: Annotated[int, Query(ge=0)] = 0,
    count: Annotated[int, Query(ge=1, le=1000)] = 60,
    text: Annotated[str, Query(max_length=schemas.LONGEST_LABEL, description="In the label or the name")] = "",
    order: Literal["oldest", "newest"] = "oldest",
) -> Json:
    total, images = service.collection.page(start, count, text, order == "newest")
    return Json({"total": total, "images": [*map(_described, images)]})


@router.get("/{id}", response_model=schemas.StoredImage)
def image(image_id: ImageId, service: Serving) -> Json:
    return Json(_described(service.collection.find(image_id)))


@router.get("/{id}/thumbnail", **_AS_JPEG)
def thumbnail(image_id: ImageId, service: Serving) -> Jpeg:
    return Jpeg(service.collection.thumbnail(image_id))


@router.get("/{id}/picture", **_AS_JPEG)
async def picture(image_id: ImageId, service: Serving) -> Jpeg:
    """Up to 1,280 pixels long, or the thumbnail if the file has gone or changed."""

    def draw() -> bytes:
        original = original_of(service.collection.find(image_id))
        return preview_of(original).jpeg if original else service.collection.thumbnail(image_id)

    return Jpeg(await to_thread.run_sync(draw, limiter=service.decoders))


@router.post("", response_model=schemas.Added, dependencies=[Depends(only_a_form)])
async def add(form: Annotated[schemas.AddForm, multipart()], service: Serving) -> Json:
    """Keep pictures in the index's folder, and index them for every method that it has. With a box, only that part."""
    return Json(await to_thread.run_sync(_add, form, service, limiter=service.writer))


@router.delete("/{id}", response_model=schemas.Removed)
async def remove(image_id: ImageId, service: Serving) -> Json:
    """Take an image out of the index. A file outside the index's folder is never deleted."""
    return await remove_many([image_id], service)


@router.delete("", response_model=schemas.Removed)
async def remove_many(ids: Annotated[list[schemas.Id], Query(alias="id")], service: Serving) -> Json:
    """All of them in one commit, or none."""
    return Json({"removed": await to_thread.run_sync(service.remove, ids, limiter=service.writer)})


def _described(stored: Stored) -> dict[str, Any]:
    path, entry = stored
    size = {"width": entry.width, "height": entry.height}
    return {"id": id_of(path), "path": path, "label": entry.label, **size, "is_upload": entry.root == INSIDE_INDEX}


def _add(form: schemas.AddForm, service: Service) -> dict[str, Any]:
    selection = select(numbers("box", form.box, float))
    rows: list[dict[str, Any]] = [
        {"name": name_of(upload), "id": None, "label": _label(form, upload), "error": None} for upload in form.image
    ]
    usable, pictures = [], []
    for row, upload in zip(rows, form.image, strict=True):
        try:
            pictures.append(_checked(upload, selection))
            usable.append(row)
        except ImageError as error:
            row["error"] = str(error)
    if not usable:
        raise ImageError(rows[0]["error"])
    summary = service.add(pictures, [row["label"] for row in usable])
    for position, row in enumerate(usable):
        row["id"] = id_of(summary.kept[position])
    return {"added": summary.added + summary.updated, "unchanged": summary.unchanged, "images": rows}


def _label(form: schemas.AddForm, upload: UploadFile) -> str:
    label = (form.label or "").strip() or PureWindowsPath(name_of(upload)).stem[: schemas.LONGEST_LABEL]
    if "\0" in label:
        raise UsageError("A label cannot hold a NUL character.")
    return label


def _checked(upload: UploadFile, selection: Selection) -> Any:
    content = upload.file.read()
    with naming(name_of(upload)):
        if selection.box:
            return cut_out(content, selection)
        require_picture(content)
    return content
