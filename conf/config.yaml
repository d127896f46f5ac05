# `settings` and each `model` come from the code, where every default stands once: recsys/core/settings.py,
# and the model's constructor and recipe. The files here hold only departures from those.
defaults:
  - settings
  - model: sasrec
  - data: demo
  - eval: auto
  - trainer: default
  - logger: wandb
  - experiment: null
  - _self_

hydra:
  help:
    template: |
      Trains and tests a model: recsys train model=NAME data=NAME [key=value ...]
      With -m, values separated by commas make a grid.

      $APP_CONFIG_GROUPS
      Settings:
      $CONFIG
