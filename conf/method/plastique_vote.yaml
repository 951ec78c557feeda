# The default's parts and features, ranked by the fuzzy vote alone.
defaults:
  - /objrec_schema/plastique@_here_
  - _self_

name: plastique_vote
contours: 0
neighbourhood: 0
calibration: [0.245, 0.04, 6.4]
