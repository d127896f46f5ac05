data_id: 2e4ea70dbe438d9b
trials: 1
valid:
  auc: 0.93968
model:
  name: lr
  optimizer: adam
  lr: 0.05
  l2: 0.0
  table_l2: 1.0e-05
  momentum: 0.0
  lr_scale: {}
  large_table_rows: 100000
  batch_size: 4096
  plateau_factor: 0.2
  negatives: 4
  alpha: 0.0
trainer:
  max_epochs: 15
  patience: 2
