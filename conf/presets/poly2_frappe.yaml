data_id: 2e4ea70dbe438d9b
trials: 2
valid:
  auc: 0.9786
model:
  name: poly2
  hash_size: 1048576
  optimizer: adam
  lr: 0.04
  l2: 0.0
  table_l2: 2.0e-06
  momentum: 0.0
  lr_scale: {}
  large_table_rows: 4194304
  batch_size: 4096
  plateau_factor: 0.2
  negatives: 4
  alpha: 0.0
trainer:
  max_epochs: 20
  patience: 2
