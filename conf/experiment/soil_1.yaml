# @package _global_
# Experiment 1 of Koubaroulis, Matas and Kittler: all objects under lighting A, for each angle.
experiment:
  name: soil_1
  model_lighting: A
  query_lighting: A
  needs: angle
