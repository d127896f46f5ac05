# @package _global_
# The best settings for RSC15 in the official GRU4Rec's README, which trains for 10 epochs.
defaults:
  - gru4rec@model

tuned: none
model:
  input_dropout: 0.1
  hidden_dropout: 0.0
  batch_size: 32
