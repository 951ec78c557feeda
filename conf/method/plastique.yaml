# Defaults and their meaning are in objrec_gpu/methods/plastique/config.py.
defaults:
  - /objrec_schema/plastique@_here_
  - _self_

name: plastique
