"""A cascade of cues, fused by one small calibrated model."""
