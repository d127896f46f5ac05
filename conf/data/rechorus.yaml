# A folder in ReChorus's layout: data.path=FOLDER.
defaults:
  - split: auto
  - _self_

name: rechorus
