# The RecSys Challenge 2015 clicks, filtered as for GRU4Rec.
defaults:
  - split: last_days
  - _self_

name: yoochoose
filter:
  min_session_length: 2
  min_item_events: 5
  core: one_pass
