# Amazon Grocery 5-core. ReChorus's files come split, with 99 stored negatives for each case.
defaults:
  - split: auto
  - _self_

name: grocery
