"""Querying."""

import asyncio
from dataclasses import replace
from functools import partial
from typing import Annotated

from anyio import to_thread
from fastapi import APIRouter, Depends

from objrec_gpu.core.errors import UsageError, naming
from objrec_gpu.engine.collection import Collection
from objrec_gpu.engine.querying import Asked
from objrec_gpu.images.decode import select
from objrec_gpu.images.formats import sketch_format
from objrec_gpu.web import schemas
from objrec_gpu.web.answers import picture_json, result_json
from objrec_gpu.web.batching import Options
from objrec_gpu.web.pictures import original_of, preview_of, stand_in_for
from objrec_gpu.web.replies import Json
from objrec_gpu.web.routes.forms import multipart, name_of, numbers, only_a_form
from objrec_gpu.web.service import Serving

router = APIRouter(tags=["queries"], dependencies=[Depends(only_a_form)])

_BY_THUMBNAIL = "its file has gone or changed, so its thumbnail is the query"


@router.post("/query", response_model=schemas.Result)
async def query(form: Annotated[schemas.QueryForm, multipart()], service: Serving) -> Json:
    """Rank the stored images for an uploaded picture or sketch, or for one of themselves."""
    options = Options(form.method, numbers("criteria", form.criteria, int), form.top, form.group, form.explain)
    async with service.queries:
        content = await form.image.read() if form.image else None
        read = partial(_asked, form, content, service.collection)
        # A mask or a stored image takes time. For the rest, a thread would cost more than the work.
        asked, warnings = await to_thread.run_sync(read, limiter=service.decoders) if form.mask or form.id else read()
        result = await asyncio.wrap_future(service.batcher.ask(asked, options))
    return Json(result_json(replace(result, warnings=[*warnings, *result.warnings])))


@router.post("/preview", response_model=schemas.Preview)
async def preview(form: Annotated[schemas.PreviewForm, multipart()], service: Serving) -> Json:
    """Show a file as a query sees it, upright and as a JPEG, with the size to which boxes and polygons refer."""
    async with service.queries:
        content = await form.image.read()
        with naming(name_of(form.image)):
            shown = await to_thread.run_sync(preview_of, content, limiter=service.decoders)
    return Json(picture_json(shown) | {"is_sketch": bool(sketch_format(content))})


def _asked(form: schemas.QueryForm, content: bytes | None, collection: Collection) -> tuple[Asked, list[str]]:
    selection = select(numbers("box", form.box, float), form.mask and form.mask.file.read())
    if form.image and not form.id:
        return Asked(name_of(form.image), content, selection), []
    if form.image or not form.id:
        raise UsageError("Send either a picture, as the multipart field image, or the id of a stored one.")
    stored = collection.find(form.id)
    if original := original_of(stored):
        return Asked(stored.path, original, selection), []
    return Asked(stored.path, stand_in_for(stored, collection), selection), [_BY_THUMBNAIL]
