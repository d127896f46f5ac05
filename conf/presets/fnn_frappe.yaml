data_id: 2e4ea70dbe438d9b
trials: 2
valid:
  auc: 0.98375
model:
  name: fnn
  dim: 16
  hidden:
  - 128
  - 128
  dropout: 0.1
  batch_norm: true
  optimizer: adam
  lr: 0.005
  l2: 0.0
  table_l2: 0.003
  momentum: 0.0
  lr_scale: {}
  large_table_rows: 100000
  batch_size: 4096
  plateau_factor: 0.1
  negatives: 4
  alpha: 0.0
  pretrain_epochs: 5
  pretrain_lr: 0.01
  pretrain_l2: 1.0e-05
trainer:
  max_epochs: 20
  patience: 2
