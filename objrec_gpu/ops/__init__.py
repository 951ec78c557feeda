"""Tensor operations. Each `reference.py` defines an answer; `cpu.py` and `cuda.py` give it faster."""
