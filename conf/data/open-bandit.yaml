# Logged impressions with their propensities.
defaults:
  - split: time
  - _self_

name: open-bandit
