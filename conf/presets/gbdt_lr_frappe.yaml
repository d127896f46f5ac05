data_id: 2e4ea70dbe438d9b
trials: 3
valid:
  auc: 0.98516
model:
  name: gbdt_lr
  trees: 150
  leaves: 31
  shrinkage: 0.3
  slot_share: 0.5
  tree_rows: 2000000
  optimizer: adam
  lr: 0.01
  l2: 0.0
  table_l2: 0.0001
  momentum: 0.0
  lr_scale: {}
  large_table_rows: 100000
  batch_size: 4096
  plateau_factor: 0.2
  negatives: 4
  alpha: 0.0
trainer:
  max_epochs: 6
  patience: 2
