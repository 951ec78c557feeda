"""Indexing and searching, for any method."""
