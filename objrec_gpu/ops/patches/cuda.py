"""On CUDA the torch ops serve."""

from objrec_gpu.ops.patches.reference import cut_patches, pool_directions

__all__ = ["cut_patches", "pool_directions"]
