"""Synthetic photographs of packaged goods on a turntable, with exact ground truth."""

from .catalogue import make_objects
from .scenes import Scene, compose
from .solid import Solid, View
from .view import render

__all__ = ["Scene", "Solid", "View", "compose", "make_objects", "render"]
