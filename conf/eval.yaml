# Defaults and their meaning are in objrec_gpu/evaluation/settings.py.
defaults:
  - objrec_schema/eval@_here_
  - method: auto
  - executor: local
  - dataset: auto
  - experiment: recognition
  - runs
  - _self_
