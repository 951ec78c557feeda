"""Colour indexing by histogram intersection (Swain and Ballard, IJCV 1991): the baseline."""
