"""Blobs at every scale: the peaks of the determinant of the Hessian."""
