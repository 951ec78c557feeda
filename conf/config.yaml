# Defaults and their meaning are in objrec_gpu/engine/settings.py.
defaults:
  - objrec_schema/settings@_here_
  - method: auto
  - executor: local
  - runs
  - _self_
