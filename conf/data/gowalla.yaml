# Check-ins, filtered as for SSRM and GAG.
defaults:
  - split: time
  - _self_

name: gowalla
filter:
  session_gap_minutes: 1440
  min_session_length: 2
  max_session_length: 20
  keep_top_items: 30000
