"""Adding uploaded files to the index, each with its label or with the reason why it was left out."""

import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import PureWindowsPath
from typing import Any

from objrec_gpu.core.errors import ImageError, UsageError, naming
from objrec_gpu.engine.collection import UnknownImageError, id_of
from objrec_gpu.engine.pictures import as_file, path_for
from objrec_gpu.images.decode import Selection
from objrec_gpu.web.pictures import cut_out
from objrec_gpu.web.schemas import LONGEST_LABEL
from objrec_gpu.web.service import Service


def add_uploads(
    files: Iterable[tuple[str, bytes]], label: str, selection: Selection, service: Service
) -> dict[str, Any]:
    """Without a label, a new picture gets its file's stem, and one that is stored already keeps its own."""
    home, rows = os.path.realpath(service.path), list[dict[str, Any]]()
    contents, labels = dict[str, bytes](), dict[str, str]()  # by id
    for name, content in files:
        try:
            with naming(name):
                content = as_file(cut_out(content, selection) if selection.box else content)
        except ImageError as error:
            rows.append({"name": name, "id": None, "label": None, "error": str(error)})
            continue
        if (image_id := id_of(path_for(home, content))) not in contents:
            contents[image_id], labels[image_id] = content, label or _usual_label(name, image_id, service)
        rows.append({"name": name, "id": image_id, "label": labels[image_id], "error": None})
    if not contents:
        raise ImageError("\n".join(row["error"] for row in rows))
    if any("\0" in one for one in labels.values()):
        raise UsageError("A label cannot hold a NUL character.")
    summary = service.add(list(contents.values()), list(labels.values()))
    return {"added": summary.added + summary.updated, "unchanged": summary.unchanged, "images": rows}


def _usual_label(name: str, image_id: str, service: Service) -> str:
    with suppress(UnknownImageError):
        return service.collection.find(image_id).entry.label
    return PureWindowsPath(name).stem[:LONGEST_LABEL]  # which splits at either kind of slash
