"""PLASTIQUE: retrieval by graphs of volumetric parts (Bilodeau and Bergevin)."""
