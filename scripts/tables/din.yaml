# Small networks and few epochs, so that the table takes minutes on a laptop. Only the pooling differs.
title: MovieLens 1M, with ratings from 4 as clicks and histories of 20.
seeds: 3
metrics: [auc, logloss]
common: >-
  data=ml-1m data.positive_from=4 tuned=none model.dim=8 model.length=20 model.hidden=[64,32] model.lr=5e-3
  model.dropout=0 model.batch_size=2048 model.plateau_factor=0.2 trainer.max_epochs=5 trainer.patience=2
rows:
  Mean pooling:
    run: model=din model.pooling=mean
    published: [null, null]
  DIN:
    run: model=din model.attention=[32,16]
    published: [null, null]
  DIEN:
    run: model=dien model.auxiliary=0.1
    published: [null, null]
