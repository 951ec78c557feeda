"""Data sets: where their images are, and what is true of each."""
