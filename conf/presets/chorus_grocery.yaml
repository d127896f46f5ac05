data_id: daaa3500f0ce893a
trials: 15
valid:
  ndcg@5: 0.4153
model:
  name: chorus
  dim: 128
  length: 50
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
  lr: 0.003
  l2: 3.0e-07
  table_l2: null
  momentum: 0.0
  lr_scale: {}
  large_table_rows: 100000
  batch_size: 2048
  init_std: null
  averaging: 0.8
  plateau_factor: 1.0
  loss: bpr_max
  negatives: 2
  sampler: uniform
  alpha: 0.75
  pretrain_epochs: 8
  pretrain_lr: 0.005
  pretrain_l2: 1.0e-05
  pretrain_batch_size: 4096
  margin: 2.0
  pretrained_lr_scale: 0.2
trainer:
  patience: 4
