# @package _global_
# The lighting experiment as a sweep over the invariants of MNS.
defaults:
  - override /method: mns

experiment:
  name: invariants
  model_lighting: A
  query_lighting: B
hydra:
  mode: MULTIRUN
  sweeper:
    params:
      method.invariant: soft,6d,5d,4d,3d,2d
