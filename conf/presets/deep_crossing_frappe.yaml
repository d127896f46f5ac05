data_id: 2e4ea70dbe438d9b
trials: 2
valid:
  auc: 0.97181
model:
  name: deep_crossing
  dim: 10
  hidden:
  - 128
  - 128
  dropout: 0.1
  batch_norm: true
  optimizer: adam
  lr: 0.003
  l2: 0.0
  table_l2: 0.01
  momentum: 0.0
  lr_scale: {}
  large_table_rows: 100000
  batch_size: 4096
  plateau_factor: 0.1
  negatives: 4
  alpha: 0.0
trainer:
  max_epochs: 16
  patience: 2
