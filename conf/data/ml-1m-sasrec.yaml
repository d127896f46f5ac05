# MovieLens-1M as the SASRec paper filtered and ordered it. It has no times.
defaults:
  - split: leave_one_out
  - _self_

name: ml-1m-sasrec
