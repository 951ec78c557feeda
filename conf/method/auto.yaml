# Defaults and their meaning are in objrec_gpu/methods/auto/config.py.
defaults:
  - /objrec_schema/auto@_here_
  - _self_

name: auto
