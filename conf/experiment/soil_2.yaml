# @package _global_
# Their experiment 2: the 24 boxes alone.
experiment:
  name: soil_2
  objects: [1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18, 19, 24, 25, 27, 28, 29]
  model_lighting: A
  query_lighting: A
  needs: angle
