"""Agreement between the layouts of two sets of matched features."""
