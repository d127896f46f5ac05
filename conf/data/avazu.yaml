# Mobile advertisements.
defaults:
  - split: time
  - _self_

name: avazu
