# Amazon Beauty 5-core.
defaults:
  - split: leave_one_out
  - _self_

name: beauty
