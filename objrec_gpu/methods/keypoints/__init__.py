"""Local features: found at every scale, matched by their surroundings, and checked by geometry and by pixels."""
