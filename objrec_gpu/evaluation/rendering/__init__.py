"""Synthetic photographs of packaged goods on a turntable, with exact ground truth."""

from .catalogue import make_objects
from .solid import Solid, View
from .view import render

__all__ = ["Solid", "View", "make_objects", "render"]
