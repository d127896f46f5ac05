data_id: daaa3500f0ce893a
trials: 8
valid:
  ndcg@5: 0.34769
model:
  name: cfkg
  dim: 64
  margin: 1.57
  categories: true
  optimizer: adam
  lr: 0.00369
  l2: 1.23e-08
  table_l2: null
  momentum: 0.0
  lr_scale: {}
  large_table_rows: 100000
  batch_size: 4096
  plateau_factor: 1.0
trainer:
  patience: 5
