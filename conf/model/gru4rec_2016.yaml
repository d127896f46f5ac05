# @package _global_
# GRU4Rec as in the 2016 paper's RSC15 table: TOP1 against the other lanes' targets alone.
defaults:
  - gru4rec@model

tuned: none
model:
  inputs: one_hot
  loss: top1
  negatives: 0
  hidden_dropout: 0.5
  lr: 0.01
  batch_size: 50
