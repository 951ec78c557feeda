# @package _global_
# Half of the objects are withheld from the index, and their queries should find no match.
experiment:
  name: open_set
  withheld: 0.5
objective: open_set_area
