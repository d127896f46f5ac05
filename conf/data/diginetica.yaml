# The benchmark of NARM and SR-GNN. Its published models train on all the training sessions.
defaults:
  - split: auto
  - _self_

name: diginetica
default_refit: true
