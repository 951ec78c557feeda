"""A pretrained vision network: its view of the whole picture, and of each patch."""
