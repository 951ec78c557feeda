# Defaults and their meaning are in objrec_gpu/methods/embedding/config.py.
defaults:
  - /objrec_schema/embedding@_here_
  - _self_

name: embedding
