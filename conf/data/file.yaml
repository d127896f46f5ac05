# Your own log: data.path=events.csv. The split and the evaluation follow from its columns.
defaults:
  - split: auto
  - _self_

name: file
