"""Colour modes of small image windows."""
