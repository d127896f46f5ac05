data_id: daaa3500f0ce893a
trials: 8
valid:
  ndcg@5: 0.28483
model:
  name: neumf
  dim: 64
  tower_dim: 32
  hidden:
  - 64
  - 32
  dropout: 0.209
  pretrain: false
  finetune_lr: 0.01
  optimizer: adam
  lr: 0.0013
  l2: 0.0
  table_l2: 1.16e-06
  momentum: 0.0
  lr_scale: {}
  large_table_rows: 100000
  batch_size: 2048
  plateau_factor: 1.0
  loss: bce
  negatives: 4
  sampler: uniform
  alpha: 0.75
trainer:
  patience: 5
