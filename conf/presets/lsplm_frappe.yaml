data_id: 2e4ea70dbe438d9b
trials: 4
valid:
  auc: 0.97255
model:
  name: lsplm
  regions: 12
  optimizer: adam
  lr: 0.01
  l2: 0.0
  table_l2: null
  momentum: 0.0
  lr_scale: {}
  large_table_rows: 100000
  batch_size: 4096
  plateau_factor: 1.0
  negatives: 4
  alpha: 0.0
  table_lr: 0.3
  l1: 0.03
  l21: 0.03
trainer:
  max_epochs: 25
  patience: 2
