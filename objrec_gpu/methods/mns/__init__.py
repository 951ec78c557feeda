"""Multimodal Neighbourhood Signatures (Matas, Koubaroulis and Kittler, ECCV 2000)."""
