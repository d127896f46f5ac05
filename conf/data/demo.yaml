# A simulated shop with every kind of field. Synthetic.
defaults:
  - split: time
  - _self_

name: demo
history: user
default_eval: full
