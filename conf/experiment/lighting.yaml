# @package _global_
# Models under lighting A, queries under lighting B.
experiment:
  name: lighting
  model_lighting: A
  query_lighting: B
