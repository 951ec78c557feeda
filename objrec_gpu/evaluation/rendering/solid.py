"""What the renderer needs from an object, whatever its shape."""

from dataclasses import dataclass
from typing import Any, Protocol

from numpy.typing import NDArray

Array = NDArray[Any]
Size = tuple[int, int]  # height, width


@dataclass(frozen=True, eq=False)
class View:
    """A picture with its ground truth. Coordinates are x, y; the picture spans (0, 0) to (W, H)."""

    pixels: Array  # (H, W, 3) uint8 RGB
    outline: Array  # (N, 2) float64, the silhouette
    front: Array | None  # (4, 2) float64, clockwise from top-left; None unless a box's front face is in sight


class Solid(Protocol):
    """A textured object centred on the turntable."""

    @property
    def name(self) -> str: ...

    @property
    def is_box(self) -> bool: ...

    def draw(self, angle: float, size: Size, lighting: str) -> View:
        """Return the lit object on black, with hard edges and no noise."""
