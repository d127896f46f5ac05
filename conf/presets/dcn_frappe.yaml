data_id: 2e4ea70dbe438d9b
trials: 1
valid:
  auc: 0.9838
model:
  name: dcn
  dim: 10
  layers: 3
  hidden:
  - 256
  - 256
  dropout: 0.2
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
trainer:
  max_epochs: 20
  patience: 2
