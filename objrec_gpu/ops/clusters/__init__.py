"""Clusters of colour pairs."""
