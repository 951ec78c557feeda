# MNS as published: mean shift from every pixel, raw colours, and a score that asks only how much of the model
# was found. It is hundreds of times slower to extract than `mns`.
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
max_distance: 45
drop_clipped: true
weighted: false
falloff: 1
model_share: 1
spatial: 0
