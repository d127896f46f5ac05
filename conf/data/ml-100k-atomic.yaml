# MovieLens-100K as RecBole ships it, with a knowledge graph.
defaults:
  - split: leave_one_out
  - _self_

name: ml-100k-atomic
