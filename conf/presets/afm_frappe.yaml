data_id: 2e4ea70dbe438d9b
trials: 2
valid:
  auc: 0.97574
model:
  name: afm
  dim: 10
  attention: 8
  dropout: 0.0
  optimizer: adam
  lr: 0.03
  l2: 0.0
  table_l2: 2.0e-06
  momentum: 0.0
  lr_scale: {}
  large_table_rows: 100000
  batch_size: 2048
  plateau_factor: 0.2
  negatives: 4
  alpha: 0.0
trainer:
  max_epochs: 14
  patience: 2
