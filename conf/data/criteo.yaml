# Display advertisements, in the file's order.
defaults:
  - split: time
  - _self_

name: criteo
