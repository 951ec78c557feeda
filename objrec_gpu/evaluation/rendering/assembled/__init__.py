"""Synthetic photographs of manufactured objects, each assembled from simple solids."""

from .kinds import KINDS
from .snapshot import Snapshot, photograph

__all__ = ["KINDS", "Snapshot", "photograph"]
