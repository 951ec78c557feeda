# @package _global_
# The experiment of Bilodeau and Bergevin: every image is a query, left in the index and left out. Sketches too.
experiment:
  name: precision_recall
  needs: images
objective: precision_at_10
