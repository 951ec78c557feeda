# PLASTIQUE as published: the outline is a cycle of lines and arcs, parts lie between pairs of them, each template
# fires one rule, and the vote alone ranks.
defaults:
  - /objrec_schema/plastique@_here_
  - _self_

name: plastique_published
shape:
  figure: {side: 384, blur: 1.5, outline: cycle, holes: false, rescale: false, gap: 0.03, tolerance: 0.01}
  parts: {segmentation: pairs, min_area: 0.005, contact: 0.02}
  template: {min_bulge: 0.05, arc_share: 0.5, rectangularity: 0.2, triangle_margin: 0.03, parallel: 0.8}
  soft: false
  weighted: false
  min_value: 0
criteria: [1, 2]
contours: 0
neighbourhood: 0
# This score does not tell right from wrong across queries, so only a near copy counts as a match.
calibration: [0.8, 0, 20]
