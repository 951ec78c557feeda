"""A result as JSON: the command's, with ids and, if it was explained, all that the page draws."""

import base64
from typing import Any

from objrec_gpu.core.results import Correspondence, Evidence, Preview, Result, Stage, css_colour, rounded
from objrec_gpu.engine.collection import id_of


def result_json(result: Result) -> dict[str, Any]:
    answer: dict[str, Any] = result.to_json() | {"lacks": result.lacks}
    if result.preview:
        answer |= {"preview": picture_json(result.preview), "stages": [*map(_stage, result.stages)]}
    for fields, hit in zip(answer["hits"], result.hits, strict=True):
        fields["id"] = id_of(hit.path)
        if hit.evidence:
            fields["preview"] = hit.preview and picture_json(hit.preview)
            fields |= {"evidence": _evidence(hit.evidence), "stages": [*map(_stage, hit.stages)]}
    return answer


def picture_json(preview: Preview) -> dict[str, Any]:
    url = f"data:image/jpeg;base64,{base64.b64encode(preview.jpeg).decode()}"
    return {"url": url, "width": preview.width, "height": preview.height}


def _stage(stage: Stage) -> dict[str, Any]:
    return {"name": stage.name, "picture": picture_json(stage.picture), "is_main": stage.is_main}


def _evidence(evidence: Evidence) -> dict[str, Any]:
    return {
        "summary": evidence.summary,
        "correspondences": [*map(_correspondence, evidence.correspondences)],
        "aligned": [*map(picture_json, evidence.aligned or ())],
    }


def _correspondence(link: Correspondence) -> dict[str, Any]:
    in_query, in_image = rounded([link.in_query, link.in_image])
    return {
        "in_query": in_query,
        "in_image": in_image,
        "query_colours": [*map(css_colour, link.query_colours)],
        "image_colours": [*map(css_colour, link.image_colours)],
        "share": round(float(link.share), 4),
        "query_outline": link.query_outline and rounded(link.query_outline),
        "image_outline": link.image_outline and rounded(link.image_outline),
    }
