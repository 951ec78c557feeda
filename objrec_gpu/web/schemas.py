"""What the API takes and gives. Requests are checked against these; the tests hold the answers to them."""

from typing import Annotated, Any, Literal

from fastapi import UploadFile
from pydantic import BaseModel, ConfigDict, Field

from objrec_gpu.engine.collection import ID_BYTES
from objrec_gpu.engine.compose import METHODS

LONGEST_LABEL = 200
ID_PATTERN = rf"^[0-9a-f]{{{2 * ID_BYTES}}}$"

Id = Annotated[str, Field(pattern=ID_PATTERN, description="Of a stored image")]
MethodName = Annotated[str, Field(json_schema_extra={"enum": list(METHODS)})]
Box = Annotated[str, Field(max_length=200, description="x0,y0,x1,y1 around the object, in upright, full-size pixels")]
Point = Annotated[list[float], Field(min_length=2, max_length=2)]
Polygon = Annotated[list[Point], Field(description="In upright, full-size pixels")]
Colour = Annotated[str, Field(pattern="^#[0-9a-f]{6}$")]


class Model(BaseModel):
    model_config = ConfigDict(extra="forbid", use_attribute_docstrings=True)


class QueryForm(Model):
    image: UploadFile | None = None
    """A picture or a sketch. Give this or `id`."""
    id: Id | None = None
    method: MethodName | None = None
    criteria: Annotated[str, Field(max_length=20)] | None = None
    """PLASTIQUE's, such as [1,2,4] or []."""
    top: Annotated[int, Field(ge=1, le=1000)] | Literal["matches"] | None = None
    group: Literal["image", "label"] | None = None
    box: Box | None = None
    mask: UploadFile | None = None
    """A picture of the query's size, white or opaque on the object."""
    explain: bool = False
    """Add previews, evidence and stages."""


class PreviewForm(Model):
    image: UploadFile


class AddForm(Model):
    image: list[UploadFile]
    """One or more pictures."""
    label: Annotated[str, Field(max_length=LONGEST_LABEL)] | None = None
    """For all of them. Otherwise a new picture gets its file's stem."""
    box: Box | None = None


class FeaturesForm(Model):
    method: MethodName


class PageWish(Model):
    start: Annotated[int, Field(ge=0)] = 0
    count: Annotated[int, Field(ge=1, le=1000)] = 60
    text: Annotated[str, Field(max_length=LONGEST_LABEL)] = ""
    """In the label or the name."""
    order: Literal["oldest", "newest"] = "oldest"


class Picture(Model):
    url: str
    """A JPEG, as a data URL. It may be smaller than the size given here."""
    width: int
    height: int


class Preview(Picture):
    is_sketch: bool


class Stage(Model):
    name: str
    picture: Picture
    is_main: bool


class Correspondence(Model):
    in_query: Point
    in_image: Point
    query_colours: list[Colour]
    image_colours: list[Colour]
    share: float
    """Of the hit's score."""
    query_outline: Polygon | None
    image_outline: Polygon | None


class Evidence(Model):
    summary: str
    correspondences: list[Correspondence]
    aligned: list[Picture]
    """The query and the stored image as their pixels were compared, if they were."""


class Instance(Model):
    in_query: Polygon
    in_image: Polygon


class Hit(Model):
    id: Id
    path: str
    label: str
    score: float | None
    match: bool
    confidence: float | None
    probability: float | None
    instances: list[Instance]
    cues: dict[str, float]
    preview: Picture | None = None
    evidence: Evidence | None = None
    stages: list[Stage] = []


class Result(Model):
    query: str
    match: bool
    error: str | None
    """Why a picture that decodes is of no use."""
    warnings: list[str]
    lacks: str | None
    """The method that would have taken the query as a sketch, had the index its features."""
    hits: list[Hit]
    preview: Picture | None = None
    stages: list[Stage] = []


class StoredImage(Model):
    id: Id
    path: str
    label: str
    width: int
    height: int
    is_upload: bool
    """The index holds its only copy, which removing it deletes."""


class Page(Model):
    total: int
    images: list[StoredImage]


class Upload(Model):
    name: str
    id: Id | None
    label: str | None
    error: str | None


class Added(Model):
    added: int
    unchanged: int
    """Were stored already. They get the label of this call, if it has one."""
    images: list[Upload]


class Removed(Model):
    removed: int


class Method(Model):
    name: str
    missing: int
    """Images that lack its features. It answers only if there is none."""
    criteria: list[int] | None
    sketch_method: str | None
    """To which it hands a sketch."""


class Job(Model):
    method: str
    state: Literal["running", "done", "failed", "cancelled"]
    step: str
    done: int
    total: int
    error: str | None


class Status(Model):
    path: str
    images: int
    revision: str
    """Changes with the images and their labels."""
    method: str
    """The default."""
    methods: list[Method]
    upload_mb: int
    job: Job | None
    """The last one that added features."""


class Health(Model):
    status: Literal["ok"]
    version: str


class Problem(Model):
    error: str
    """The cause, and what to do."""
    kind: Literal[
        "bad_request", "bad_image", "too_large", "not_found", "busy", "lacks_features", "unauthorised", "forbidden",
        "failed",
    ]  # fmt: skip
    lacks: str | None
    """With lacks_features: the method."""


PROBLEMS: dict[int | str, dict[str, Any]] = {
    422: {"model": Problem, "description": "A field is wrong, or the upload is no picture"},
    "4XX": {
        "model": Problem,
        "description": "401 without the token, 403 from another site, 404, 409 if the index is being written or lacks "
        "features, 413 past the size limit",
    },
    "5XX": {"model": Problem, "description": "The index is damaged, or the disk is full"},
}
