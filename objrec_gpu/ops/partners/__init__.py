"""How well the patches of two pictures pair up."""
