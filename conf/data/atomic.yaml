# A folder of RecBole's atomic files: data.path=FOLDER.
defaults:
  - split: auto
  - _self_

name: atomic
