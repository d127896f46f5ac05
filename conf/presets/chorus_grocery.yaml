data_id: daaa3500f0ce893a
trials: 8
valid:
  ndcg@5: 0.40821
model:
  name: chorus
  dim: 64
  length: 20
  head: bpr
  combine: sum
  use_relations: true
  use_time: true
  complements:
  - complement
  - also_bought
  substitutes:
  - substitute
  - also_viewed
  optimizer: adam
  lr: 0.00349
  l2: 0.0
  table_l2: 1.0e-08
  momentum: 0.0
  lr_scale: {}
  large_table_rows: 100000
  batch_size: 2048
  plateau_factor: 1.0
  loss: bpr
  negatives: null
  sampler: uniform
  alpha: 0.75
  pretrain_epochs: 8
  pretrain_lr: 0.005
  pretrain_l2: 1.0e-05
  pretrain_batch_size: 4096
  margin: 1.0
  pretrained_lr_scale: 0.203
trainer:
  patience: 5
