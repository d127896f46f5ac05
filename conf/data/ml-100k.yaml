# MovieLens, unfiltered.
defaults:
  - split: leave_one_out
  - _self_

name: ml-100k
