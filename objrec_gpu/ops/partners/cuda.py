"""On CUDA the torch op serves."""

from objrec_gpu.ops.partners.reference import patch_likeness

__all__ = ["patch_likeness"]
