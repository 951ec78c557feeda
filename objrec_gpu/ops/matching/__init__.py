"""Stable matching of colour pairs, with upper bounds on its score."""
