# @package _global_
# How well the returned polygon covers the true one.
experiment:
  name: localisation
  needs: polygon
objective: overlap
