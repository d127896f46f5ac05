data_id: 2e4ea70dbe438d9b
trials: 1
valid:
  auc: 0.98409
model:
  name: wide_deep
  dim: 10
  hidden:
  - 256
  - 256
  dropout: 0.3
  batch_norm: true
  optimizer: adam
  lr: 0.002
  l2: 0.0
  table_l2: 0.05
  momentum: 0.0
  lr_scale: {}
  large_table_rows: 100000
  batch_size: 4096
  plateau_factor: 0.1
  negatives: 4
  alpha: 0.0
  wide_lr: 0.05
  wide_l1: 1.0e-06
trainer:
  max_epochs: 16
  patience: 2
