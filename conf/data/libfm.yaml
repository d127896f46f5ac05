# Rows in libFM's format: data.path=FILE.
defaults:
  - split: auto
  - _self_

name: libfm
