"""Which queries a method hands on to the one that knows shapes."""

from dataclasses import replace

from objrec_gpu.engine.compose import load_settings
from objrec_gpu.engine.settings import Settings
from objrec_gpu.images.picture import Picture
from objrec_gpu.store.manifest import Manifest


def shape_settings(settings: Settings, manifest: Manifest | None) -> tuple[Settings, Settings]:
    """Those of the method whose features a sketch needs, as the index has it, and those that answer the sketch."""
    shapes = load_settings([f"method={settings.method.sketch_method()}"], manifest).method
    return replace(settings, method=shapes), replace(settings, method=settings.method.for_sketches(shapes))


def is_vector_sketch(picture: Picture) -> bool:
    return picture.strokes is not None


def is_drawing(picture: Picture) -> bool:
    """Whether pixels show only lines on paper. So does a logo or a page, so this is asked only after "no match"."""
    from objrec_gpu.methods.plastique.drawings import is_drawing

    return is_drawing(picture)
