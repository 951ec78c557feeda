"""On CUDA the torch ops serve."""

from objrec_gpu.ops.blobs.reference import hessian_peaks, scale_space

__all__ = ["hessian_peaks", "scale_space"]
