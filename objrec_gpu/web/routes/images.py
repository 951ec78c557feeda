"""The stored images: listing, showing, adding and removing them."""

from typing import Annotated, Any

from anyio import to_thread
from fastapi import APIRouter, Depends, Path, Query, Response

from objrec_gpu.engine.collection import Stored, id_of
from objrec_gpu.images.decode import select
from objrec_gpu.store.catalogue import INSIDE_INDEX
from objrec_gpu.web import schemas
from objrec_gpu.web.pictures import original_of, preview_of
from objrec_gpu.web.replies import Json
from objrec_gpu.web.routes.forms import multipart, name_of, numbers, only_a_form
from objrec_gpu.web.service import Serving
from objrec_gpu.web.uploads import add_uploads

router = APIRouter(prefix="/images", tags=["images"])

ImageId = Annotated[str, Path(alias="id", pattern=schemas.ID_PATTERN)]


class Jpeg(Response):
    media_type = "image/jpeg"

    def __init__(self, content: bytes) -> None:
        super().__init__(content, headers={"cache-control": "private, max-age=60"})


_AS_JPEG: dict[str, Any] = {"response_class": Response, "responses": {200: {"content": {Jpeg.media_type: {}}}}}


@router.get("", response_model=schemas.Page)
def list_images(wish: Annotated[schemas.PageWish, Query()], service: Serving) -> Json:
    total, images = service.collection.page(wish.start, wish.count, wish.text, wish.order == "newest")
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
    selection, label = select(numbers("box", form.box, float)), (form.label or "").strip()
    files = ((name_of(upload), upload.file.read()) for upload in form.image)
    return Json(await to_thread.run_sync(add_uploads, files, label, selection, service, limiter=service.writer))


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
