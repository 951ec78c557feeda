# Rendered objects with the geometry of SOIL-47. Their figures are not SOIL-47's.
layout: rendered
