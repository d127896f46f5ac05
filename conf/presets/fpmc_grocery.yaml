data_id: daaa3500f0ce893a
trials: 8
valid:
  ndcg@5: 0.35948
model:
  name: fpmc
  dim: 64
  optimizer: adam
  lr: 0.00521
  l2: 1.33e-05
  table_l2: null
  momentum: 0.0
  lr_scale: {}
  large_table_rows: 100000
  batch_size: 2048
  plateau_factor: 1.0
  loss: bpr
  negatives: 4
  sampler: uniform
  alpha: 0.75
trainer:
  patience: 5
