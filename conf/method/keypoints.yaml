# Defaults and their meaning are in objrec_gpu/methods/keypoints/config.py.
defaults:
  - /objrec_schema/keypoints@_here_
  - _self_

name: keypoints
