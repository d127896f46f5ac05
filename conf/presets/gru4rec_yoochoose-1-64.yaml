data_id: c754b279298fc085
trials: 2
valid:
  ndcg@10: 0.3845
model:
  name: gru4rec
  hidden:
  - 100
  inputs: tied
  dim: 100
  feed_forward: []
  input_dropout: 0.25
  hidden_dropout: 0.1
  optimizer: row_adagrad
  lr: 0.1
  l2: 0.0
  table_l2: null
  momentum: 0.0
  lr_scale: {}
  large_table_rows: 100000
  batch_size: 256
  plateau_factor: 1.0
  loss: cross_entropy
  negatives: 2048
  alpha: 0.75
  logq: 1.0
  bpr_penalty: 1.0
  elu: 0.5
trainer:
  patience: 2
