"""From pictures to the figure of the one object in each."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import cv2
import numpy as np

from objrec_gpu.core.devices import Runtime
from objrec_gpu.core.features import Array
from objrec_gpu.images.picture import Picture
from objrec_gpu.methods.plastique import backdrop
from objrec_gpu.methods.plastique.config import FigureConfig
from objrec_gpu.methods.plastique.curves import Curves
from objrec_gpu.methods.plastique.drawings import enclosed, ink_of
from objrec_gpu.methods.plastique.edges import Edges, find_edges
from objrec_gpu.methods.plastique.masks import diameter, filled, grown, main_pieces, shrunk
from objrec_gpu.methods.plastique.views import View

_SMALL = 0.7  # of the view's side: a smaller object is looked at again
_ROOM = 0.08  # of its size, around it then


@dataclass(frozen=True)
class Figure:
    view: View
    edges: Edges
    photo: Array  # all are (h, w) masks; this one of the view without its frame
    solid: Array  # the object, holes included
    mask: Array  # the object
    curves: Curves | None = None  # of all edges, if the outline was found among them
    is_drawing: bool = False


def find_figures(pictures: Sequence[Picture], config: FigureConfig, runtime: Runtime) -> list[Figure]:
    views = [View.of(picture, picture.region, config.side) for picture in pictures]
    figures = _figures(views, [_photo(view) for view in views], config, runtime)
    small = [i for i, one in enumerate(figures) if config.rescale and _is_small(one, config.side)]
    if small:
        closer, photos = zip(*(_closer(pictures[i], figures[i], config.side) for i in small), strict=True)
        for i, figure in zip(small, _figures(closer, photos, config, runtime), strict=True):
            figures[i] = figure if figure.solid.any() else figures[i]
    return figures


def _photo(view: View) -> Array:
    if view.mask is None and view.strokes is None:
        return backdrop.inside_frames(view.pixels)
    return np.ones(view.pixels.shape[:2], np.uint8)


def _is_small(figure: Figure, side: int) -> bool:
    """A small figure with many edges around it is more likely a detail of the object, such as the print on a mug."""
    if not 0 < diameter(figure.solid) < _SMALL * side:
        return False
    edges = figure.edges.thin & shrunk(figure.photo, 2)
    around = edges & ~grown(figure.solid, 3)
    return figure.view.mask is not None or bool(2 * around.sum() < edges.sum())


def _closer(picture: Picture, figure: Figure, side: int) -> tuple[View, Array]:
    wide, room = figure.view, _ROOM * diameter(figure.solid) * figure.view.scale
    left, top, right, bottom = wide.box_of(figure.solid)
    view = View.of(picture, (left - room, top - room, right + room, bottom + room), side)
    zoom, shift = wide.scale / view.scale, (wide.origin - view.origin) / view.scale
    to_view = np.array([[zoom, 0, shift.real], [0, zoom, shift.imag]])
    size = view.pixels.shape[1::-1]
    return view, cv2.warpAffine(figure.photo, to_view, size, flags=cv2.INTER_NEAREST, borderMode=cv2.BORDER_REPLICATE)


def _figures(views: Sequence[View], photos: Sequence[Array], config: FigureConfig, runtime: Runtime) -> list[Figure]:
    views, inks = zip(*map(_inked, views, photos), strict=True)
    edges = find_edges([view.pixels for view in views], config.blur, runtime)
    return [_figure(*parts, config) for parts in zip(views, edges, photos, inks, strict=True)]


def _inked(view: View, photo: Array) -> tuple[View, Array | None]:
    """The view and no ink, or its drawing in black on white, whatever the pen and the paper, and the ink's mask."""
    ink = ink_of(view, photo)
    if ink is None:
        return view, None
    if view.strokes is None:
        black: Array = cv2.convertScaleAbs(ink, alpha=255 / max(1, int(ink.max())))
        view = replace(view, pixels=cv2.cvtColor(~black, cv2.COLOR_GRAY2RGB))
    return replace(view, cover=None), np.sign(ink)


def _figure(view: View, edges: Edges, photo: Array, ink: Array | None, config: FigureConfig) -> Figure:
    if view.mask is not None:
        solid = filled(view.mask)
        return Figure(view, edges, photo, solid, view.mask if config.holes else solid)
    lines, curves = edges.thin & photo if ink is None else ink, None
    if config.outline == "cycle":
        from objrec_gpu.methods.plastique.cycles import best_cycle  # shapely is slow to load

        solid, curves = best_cycle(edges.thin & photo, view.strokes, config)
        if ink is not None and view.strokes is None:  # the two edges of each stroke would pair into a part
            curves = None
    elif ink is None:
        solid = backdrop.flood(view.pixels, edges.strength, photo)
    else:
        solid = enclosed(ink, config.gap)
    if not solid.any():
        solid = main_pieces(enclosed(lines, config.gap), 0)
    if not solid.any() and not photo.all():  # what looked like a frame is a plain rectangle
        return Figure(view, edges, np.ones_like(photo), photo, photo)
    mask = solid & ~backdrop.holes(view.pixels, solid, photo) if config.holes and ink is None else solid
    return Figure(view, edges, photo, solid, mask, curves, ink is not None)
