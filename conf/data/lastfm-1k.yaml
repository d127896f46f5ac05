# Plays by artist, filtered as for SSRM and GAG.
defaults:
  - split: time
  - _self_

name: lastfm-1k
filter:
  session_gap_minutes: 480
  min_session_length: 2
  max_session_length: 20
  keep_top_items: 10000
