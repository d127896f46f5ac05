data_id: daaa3500f0ce893a
trials: 11
valid:
  ndcg@5: 0.3865
model:
  name: slrc
  dim: 128
  length: 20
  optimizer: adam
  lr: 0.005
  l2: 1.0e-05
  table_l2: null
  momentum: 0.0
  lr_scale: {}
  large_table_rows: 100000
  batch_size: 2048
  init_std: null
  averaging: 0.8
  plateau_factor: 1.0
  loss: bpr_max
  negatives: 4
  sampler: uniform
  alpha: 0.75
trainer:
  patience: 4
