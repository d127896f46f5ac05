# The benchmark of NARM and SR-GNN. Its published models train on all the training sessions.
defaults:
  - split: given
  - _self_

name: yoochoose-1-64
default_refit: true
