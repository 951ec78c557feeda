# MNS as published: mean shift from every pixel, raw colours, and a score that asks only how much of the model
# was found. Extraction takes from a tenth of a second to several seconds for each image.
defaults:
  - /objrec_schema/mns@_here_
  - _self_

name: mns_published
signature:
  exhaustive: true
  stride: 8
  radius: 20
  max_pairs: 256
  locations: 9
invariant: 6d
drop_clipped: true
weighted: false
falloff: 1
model_share: 1
spatial: 0
# This score does not tell right from wrong across queries, so only a near copy counts as a match.
calibration: [0.95, 0, 20]
