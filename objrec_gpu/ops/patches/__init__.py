"""Turned patches of an image, and the histograms of their gradients."""
