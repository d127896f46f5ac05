data_id: 2e4ea70dbe438d9b
trials: 1
valid:
  auc: 0.984
model:
  name: deepfm
  dim: 10
  hidden:
  - 400
  - 400
  - 400
  dropout: 0.2
  batch_norm: true
  optimizer: adam
  lr: 0.001
  l2: 0.0
  table_l2: 0.1
  momentum: 0.0
  lr_scale: {}
  large_table_rows: 100000
  batch_size: 4096
  plateau_factor: 0.1
  negatives: 4
  alpha: 0.0
trainer:
  patience: 2
