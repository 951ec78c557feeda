# Defaults and their meaning are in objrec_gpu/methods/mns/config.py.
defaults:
  - /objrec_schema/mns@_here_
  - _self_

name: mns
