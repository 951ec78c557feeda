# Defaults and their meaning are in objrec_gpu/methods/histogram/config.py.
defaults:
  - /objrec_schema/histogram@_here_
  - _self_

name: histogram
