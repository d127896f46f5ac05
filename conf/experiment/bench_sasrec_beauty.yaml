# @package _global_
# The same SASRec on Beauty, with histories of 50.
defaults:
  - bench_sasrec_ml1m
  - override /data: beauty
  - _self_

model:
  length: 50
