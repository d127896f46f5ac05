# App use in context, in the published three files.
defaults:
  - split: given
  - _self_

name: frappe
