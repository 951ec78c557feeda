# ARG close to its published form: colour region growing, a small graph, and no attribute that looks beyond a
# region's own colour and shape.
defaults:
  - /objrec_schema/arg@_here_
  - _self_

name: arg_published
graph:
  segmentation: growing
  min_area: 30
  max_regions: 64
sigmas:
  appearance: null
  tint: null
  chroma: 0.05
  intensity: 0.4
  compactness: 0.15
  moments: 0.3
  area: 0.06
  distance: 0.12
  direction: null
  colour_ratio: 0.3
shortlist: 24
labels: 8
neighbours: 6
separation: 0.2
unary_gain: 5
binary_gain: 6
calibration: [1.743, 0.46, 4.7]
