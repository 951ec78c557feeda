"""The ASGI application."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

from fastapi import Depends, FastAPI
from fastapi.responses import FileResponse
from fastapi.security import HTTPBearer
from fastapi.staticfiles import StaticFiles
from starlette.formparsers import MultiPartParser
from starlette.types import ASGIApp

from objrec_gpu import __version__
from objrec_gpu.web.guard import Guard
from objrec_gpu.web.replies import Json, answer_failures
from objrec_gpu.web.routes import images, index, queries
from objrec_gpu.web.schemas import PROBLEMS
from objrec_gpu.web.service import Service

_PAGE = Path(__file__).with_name("page")
# A larger upload goes to disk through a thread, chunk by chunk, which would cost a camera's photo 10 ms.
MultiPartParser.spool_max_size = 16 << 20


def create_app(service: Service) -> ASGIApp:
    @asynccontextmanager
    async def lifespan(app: FastAPI) -> AsyncIterator[None]:
        service.start()
        yield
        service.stop()

    app = FastAPI(
        title="objrec",
        summary="Find an object in images from one picture or one sketch of it",
        version=__version__,
        docs_url=None,  # both of FastAPI's viewers load from another host
        redoc_url=None,
        lifespan=lifespan,
        default_response_class=Json,
        generate_unique_id_function=lambda route: route.name,
    )
    app.state.service = service
    answer_failures(app)
    # This only describes the token. The guard checks it, before an upload is read.
    described = [Depends(HTTPBearer(auto_error=False))] if service.settings.token else []
    for routes in (queries, images, index):
        app.include_router(routes.router, prefix="/api", responses=PROBLEMS, dependencies=described)
    app.add_api_route("/", lambda: FileResponse(_PAGE / "index.html"), include_in_schema=False)
    app.mount("/page", StaticFiles(directory=_PAGE))
    return Guard(app, service.settings)
