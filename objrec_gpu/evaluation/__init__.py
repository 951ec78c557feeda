"""Measuring how well a method recognises objects."""
