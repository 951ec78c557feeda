# @package _global_
# Hydra's own settings. objrec prints its messages itself, and keeps stdout for results.
defaults:
  - override /hydra/job_logging: none
  - override /hydra/hydra_logging: none

hydra:
  run:
    dir: outputs/${now:%Y-%m-%d}/${now:%H-%M-%S.%f}
  sweep:
    dir: outputs/${now:%Y-%m-%d}/${now:%H-%M-%S.%f}
