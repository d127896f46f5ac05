data_id: daaa3500f0ce893a
trials: 8
valid:
  ndcg@5: 0.35717
model:
  name: tisasrec
  dim: 64
  blocks: 1
  heads: 1
  length: 50
  longest_interval: 16
  dropout: 0.298
  optimizer: adam
  lr: 0.00138
  l2: 0.0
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
