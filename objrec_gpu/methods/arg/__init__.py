"""Attributed Relational Graphs of regions, matched by probabilistic relaxation (Ahmadyfard and Kittler, 2002)."""
