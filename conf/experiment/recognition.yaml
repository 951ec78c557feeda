# @package _global_
# The whole data set.
experiment:
  name: recognition
