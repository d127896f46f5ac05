data_id: 2e4ea70dbe438d9b
trials: 2
valid:
  auc: 0.98492
model:
  name: nfm
  dim: 48
  hidden:
  - 128
  pair_dropout: 0.1
  dropout: 0.2
  batch_norm: true
  optimizer: adam
  lr: 0.005
  l2: 0.0
  table_l2: 0.001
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
