"""The index as a whole: its state and its features."""

import hashlib
from dataclasses import asdict
from typing import Annotated

from fastapi import APIRouter, Depends

from objrec_gpu import __version__
from objrec_gpu.core.errors import ObjrecError
from objrec_gpu.store.manifest import read_manifest
from objrec_gpu.web import schemas
from objrec_gpu.web.replies import Json, problem
from objrec_gpu.web.routes.forms import multipart, only_a_form
from objrec_gpu.web.service import Serving

router = APIRouter(tags=["index"])


@router.get("/health", response_model=schemas.Health, openapi_extra={"security": []})
def health(service: Serving) -> Json:
    """It needs no token, and so tells nothing of the index."""
    try:
        read_manifest(service.path)
    except (ObjrecError, OSError):
        return problem(503, "failed", "The index cannot be read. /api/index says why.")
    return Json({"status": "ok", "version": __version__})


@router.get("/index", response_model=schemas.Status)
def status(service: Serving) -> Json:
    job = service.extraction.job and asdict(service.extraction.job)  # first: a job that is done shows in the manifest
    manifest = read_manifest(service.path)
    catalogues = "".join(segment.catalogue for segment in manifest.segments)
    return Json(
        {
            "path": str(service.path),
            "images": manifest.images,
            "revision": hashlib.sha256(catalogues.encode()).hexdigest()[:16],
            "method": service.settings.method.name,
            "methods": service.choices.describe(manifest),
            "upload_mb": service.settings.upload_mb,
            "job": job,
        }
    )


@router.post("/features", status_code=202, response_model=schemas.Job, dependencies=[Depends(only_a_form)])
def add_features(form: Annotated[schemas.FeaturesForm, multipart()], service: Serving) -> Json:
    """Start to extract what a method lacks. /api/index shows the progress."""
    return Json(asdict(service.extraction.start(service.choices.index(form.method))), 202)


@router.delete("/features", response_model=schemas.Status)
def cancel_features(service: Serving) -> Json:
    """Stop that. What has been committed stays, and starting again goes on from there."""
    service.extraction.cancel()
    return status(service)
