"""Which queries a method hands on to the one that knows shapes."""

from dataclasses import replace

from objrec_gpu.engine.compose import as_override, departures, load_settings
from objrec_gpu.engine.settings import Settings
from objrec_gpu.images.picture import Picture
from objrec_gpu.methods.contract import MethodConfig
from objrec_gpu.store.manifest import Manifest


def shape_settings(settings: Settings, manifest: Manifest | None) -> tuple[Settings, Settings]:
    """Those of the method whose features a sketch needs, and those that answer the sketch.

    That method is set as the index has it, but for what the caller has set under its name.
    """
    name = settings.method.sketch_method()
    given = {
        key.removeprefix(f"{name}."): value
        for key, value in departures(settings.method).items()
        if key.startswith(f"{name}.")
    }
    shapes = load_settings([f"method={name}", *map(as_override, given, given.values())], manifest).method
    return replace(settings, method=shapes), replace(settings, method=settings.method.for_sketches(shapes))


def is_vector_sketch(picture: Picture) -> bool:
    return picture.strokes is not None


def goes_to_shapes(picture: Picture, is_match: bool, method: MethodConfig) -> bool:
    """A vector sketch does. So do pixels that show only lines on paper, unless they match, as a logo or a page may."""
    return is_vector_sketch(picture) or (not is_match and method.takes_for_drawing(picture))
