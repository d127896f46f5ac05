data_id: daaa3500f0ce893a
trials: 8
valid:
  ndcg@5: 0.36633
model:
  name: sasrec
  dim: 64
  blocks: 2
  heads: 1
  expansion: 1
  length: 50
  dropout: 0.532
  optimizer: adam
  lr: 0.00261
  l2: 5.56e-08
  table_l2: null
  momentum: 0.0
  lr_scale: {}
  large_table_rows: 100000
  batch_size: 256
  plateau_factor: 1.0
  loss: sampled_softmax
  negatives: null
  sampler: uniform
  alpha: 0.75
  windows: all
trainer:
  patience: 5
