data_id: daaa3500f0ce893a
trials: 10
valid:
  ndcg@5: 0.378
model:
  name: cfkg
  dim: 128
  margin: 2.0
  categories: true
  optimizer: adam
  lr: 0.003
  l2: 0.0
  table_l2: null
  momentum: 0.0
  lr_scale: {}
  large_table_rows: 100000
  batch_size: 4096
  init_std: null
  averaging: 0.8
  plateau_factor: 1.0
trainer:
  patience: 4
