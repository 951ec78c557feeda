# Defaults and their meaning are in objrec_gpu/methods/arg/config.py.
defaults:
  - /objrec_schema/arg@_here_
  - _self_

name: arg
