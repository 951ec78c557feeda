"""Invented packaging: the printed faces of one product."""

import colorsys
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from .solid import Array

Colour = tuple[int, ...]
Area = tuple[float, float, float, float]  # left, top, right, bottom, as shares of the face

_PAPER, _BLACK_INK = (240, 238, 230), (38, 36, 42)
_PRINT_HUES = np.array([0, 8, 25, 42, 52, 95, 140, 185, 205, 225, 275, 340]) / 360
_font = lru_cache(maxsize=None)(ImageFont.load_default)


@dataclass(frozen=True)
class Brand:
    word: str
    palette: tuple[Colour, ...]  # four colours; the first is the background


def invent_brand(rng: np.random.Generator) -> Brand:
    """Return a name with a palette of three inks and white."""
    hues = (rng.choice(_PRINT_HUES, 3, replace=False) + rng.normal(0, 0.012, 3)) % 1
    values = rng.uniform([0.85, 0.7, 0.35], [0.98, 0.9, 0.6])
    inks = [colorsys.hsv_to_rgb(hue, rng.uniform(0.6, 0.92), value) for hue, value in zip(hues, values, strict=True)]
    colours = [*(tuple(round(255 * channel) for channel in ink) for ink in inks), _PAPER]
    word = _word(rng, int(rng.integers(2, 4)))
    return Brand(word.upper() if rng.random() < 0.5 else word.title(), tuple(colours[i] for i in rng.permutation(4)))


def front_face(brand: Brand, width: int, height: int, rng: np.random.Generator) -> Array:
    """Return an (H, W, 3) uint8 face that sells: a large name, an illustration and a badge."""
    face = _Face(brand, width, height, rng)
    name_top, picture_top = (0.07, 0.42) if rng.random() < 0.65 else (0.53, 0.06)
    left = rng.uniform(0.05, 0.33)
    face.illustration((left, picture_top, left + 0.62, picture_top + 0.44))
    face.logo((rng.uniform(0.04, 0.14), name_top, rng.uniform(0.86, 0.96), name_top + rng.uniform(0.17, 0.23)))
    face.banner((0.18, name_top + 0.25, 0.82, name_top + 0.32), f"{_word(rng, 3).title()} {_word(rng, 2)}")
    left = 0.04 if left > 0.19 else 0.7
    face.badge((left, picture_top + 0.05, left + 0.26, picture_top + 0.27))
    face.fine_print((0.05, 0.89, 0.62, 0.98), _contrasting(brand.palette[0], brand.palette))
    face.banner((0.7, 0.9, 0.95, 0.97), f"{25 * rng.integers(4, 40)} g")
    return np.array(face.image)


def side_face(brand: Brand, width: int, height: int, rng: np.random.Generator) -> Array:
    """Return an (H, W, 3) uint8 face that informs: the name above small panels in any order."""
    face = _Face(brand, width, height, rng)
    if width > 1.5 * height:
        face.logo((0.06, 0.2, 0.66, 0.8))
        face.badge((0.72, 0.15, 0.95, 0.85))
        return np.array(face.image)
    face.logo((0.07, 0.04, 0.93, 0.16))
    top = 0.2
    panels = [(face.leaflet, 0.33), (face.illustration, 0.24), (face.barcode, 0.11)]
    for panel, share in (panels[i] for i in rng.permutation(3)):
        panel((0.12, top, 0.88, top + share))
        top += share + 0.035
    return np.array(face.image)


def _word(rng: np.random.Generator, syllables: int) -> str:
    # These consonants keep chance from spelling common slurs.
    return "".join("bdflmnrstv"[i // 5] + "aeiou"[i % 5] for i in rng.integers(50, size=syllables))


def _contrasting(ground: Colour, inks: tuple[Colour, ...]) -> Colour:
    return inks[np.abs((np.array(inks) - ground) @ (0.3, 0.6, 0.1)).argmax()]


class _Face:
    """A face being printed, which starts as a banded background."""

    def __init__(self, brand: Brand, width: int, height: int, rng: np.random.Generator) -> None:
        self.brand, self.rng = brand, rng
        fade = np.linspace(rng.uniform(0.8, 1), rng.uniform(0.8, 1), height)[:, None, None]
        self.image = Image.fromarray((fade * brand.palette[0]).astype(np.uint8)).resize((width, height))
        self.pen = ImageDraw.Draw(self.image)
        x = np.linspace(0, 1, 40)
        slant, wave = rng.choice([0, 0, -0.3, 0.3]), rng.choice([0, 0.05])
        for level in rng.uniform(0.05, 0.85, rng.integers(1, 4)):
            y = level + slant * (x - 0.5) + wave * np.sin(6 * x + 5 * level)
            edge = np.column_stack([x, y])
            band = np.concatenate([edge, edge[::-1] + np.array([0, rng.uniform(0.02, 0.28)])])
            self.pen.polygon((band * (width, height)).ravel().tolist(), self._ink())

    def _ink(self) -> Colour:
        return self.brand.palette[self.rng.integers(1, 4)]

    def _pixels(self, area: Area) -> list[float]:
        return [share * side for share, side in zip(area, self.image.size * 2, strict=True)]

    def _lettering(self, area: Area, text: str, ground: Colour, fill: float) -> None:
        left, top, right, bottom = self._pixels(area)
        size = max(1, int(fill * min(bottom - top, 40 * (right - left) / _font(40).getlength(text))))
        ink, centre = _contrasting(ground, self.brand.palette), ((left + right) / 2, (top + bottom) / 2)
        # The bundled font has one weight; a stroke makes it bold.
        self.pen.text(centre, text, ink, _font(size), anchor="mm", stroke_width=size // 24)

    def logo(self, area: Area) -> None:
        ground, box = self._ink(), self._pixels(area)
        rim = _contrasting(ground, self.brand.palette)
        if self.rng.random() < 0.35:
            self.pen.ellipse(box, ground, rim, width=4)
        else:
            self.pen.rounded_rectangle(box, int(self.rng.integers(25)), ground, rim, int(self.rng.integers(6)))
        self._lettering(area, self.brand.word, ground, 0.76)

    def banner(self, area: Area, text: str) -> None:
        ground = self._ink()
        self.pen.rectangle(self._pixels(area), ground)
        self._lettering(area, text, ground, 0.85)

    def badge(self, area: Area) -> None:
        left, top, right, bottom = self._pixels(area)
        turns = np.linspace(0, 2 * np.pi, 2 * self.rng.integers(6, 16), endpoint=False)
        reach = min(right - left, bottom - top) / 2 * np.resize([1, self.rng.uniform(0.7, 1)], len(turns))
        star = np.column_stack([(left + right) / 2 + reach * np.sin(turns), (top + bottom) / 2 + reach * np.cos(turns)])
        ground = self._ink()
        self.pen.polygon(star.ravel().tolist(), ground, _contrasting(ground, self.brand.palette), width=2)
        self._lettering(area, f"{self.rng.integers(2, 99)}%", ground, 0.5)

    def illustration(self, area: Area) -> None:
        """Draw a dish heaped with shaded morsels, in place of a food photograph."""
        left, top, right, bottom = box = self._pixels(area)
        (self.pen.ellipse if self.rng.random() < 0.6 else self.pen.rectangle)(box, self._ink(), self._ink(), width=5)
        count, sides = int(self.rng.integers(5, 45)), int(self.rng.choice([3, 4, 6, 20, 20]))
        morsel = min(right - left, bottom - top) * 0.45 / count**0.45
        for _ in range(count):
            x, y = self.rng.triangular(0.1, 0.5, 0.9, 2) * (right - left, bottom - top) + (left, top)
            colour = np.array(self.brand.palette[self.rng.integers(4)])
            radius, turn = morsel * self.rng.uniform(0.6, 1.2), self.rng.uniform(0, 360)
            for depth in np.linspace(0, 0.8, 6):
                circle = (x - 0.3 * depth * radius, y - 0.3 * depth * radius, radius * (1 - depth))
                tone = (colour * (0.6 + 0.55 * depth**0.5)).clip(0, 255).astype(int)
                self.pen.regular_polygon(circle, sides, turn, tuple(tone.tolist()))

    def fine_print(self, area: Area, ink: Colour) -> None:
        left, top, right, bottom = self._pixels(area)
        size = int(self.rng.integers(11, 16))
        for y in np.arange(top + 3, bottom - size - 3, size * 1.3):
            line = " ".join(_word(self.rng, count) for count in self.rng.integers(1, 4, size=16)).capitalize()
            self.pen.text((left + 4, y), line[: max(0, int((right - left - 8) / size / 0.56))], ink, _font(size))

    def leaflet(self, area: Area) -> None:
        ground = _PAPER if self.rng.random() < 0.6 else self._ink()
        self.pen.rectangle(self._pixels(area), ground)
        self.banner((*area[:3], area[1] + 0.05), _word(self.rng, 4).title())
        self.fine_print((area[0], area[1] + 0.05, *area[2:]), _contrasting(ground, (_PAPER, _BLACK_INK)))

    def barcode(self, area: Area) -> None:
        left, top, right, bottom = self._pixels(area)
        right = min(right, left + 150)
        self.pen.rectangle((left, top, right, bottom), _PAPER)
        edges = left + 6 + self.rng.integers(2, 7, size=60).cumsum()
        for start, stop in edges.reshape(-1, 2)[edges[1::2] < right - 6]:
            self.pen.rectangle((start, 0.9 * top + 0.1 * bottom, stop - 1, 0.15 * top + 0.85 * bottom), _BLACK_INK)
