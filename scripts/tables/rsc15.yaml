title: RSC15 (Yoochoose), as in Hidasi et al. 2016. The published figures hold for the full file alone.
seeds: 1
metrics: [recall@20, mrr@20]
common: >-
  data=yoochoose tuned=none refit=true eval.exclude_seen=false eval.monitor=ndcg@20 trainer.max_epochs=10
rows:
  POP: {run: model=pop, published: [0.0050, 0.0012]}
  S-POP: {run: model=spop, published: [0.2672, 0.1775]}
  Item-kNN: {run: model=session_itemknn, published: [0.5065, 0.2048]}
  BPR-MF: {run: model=bpr, published: [0.2574, 0.0618]}
  TOP1 100: {run: model=gru4rec_2016, published: [0.5853, 0.2305]}
  # The BPR and cross-entropy settings have not been checked against a copy of the paper.
  BPR 100:
    run: model=gru4rec_2016 model.loss=bpr model.hidden_dropout=0.2 model.lr=0.05 model.momentum=0.2
    published: [0.6069, 0.2407]
  Cross-entropy 100:
    run: model=gru4rec_2016 model.loss=cross_entropy model.logq=0 model.hidden_dropout=0 model.batch_size=500
    published: [0.6074, 0.2430]
  TOP1 1000:
    run: model=gru4rec_2016 model.hidden=[1000]
    published: [0.6206, 0.2693]
  BPR 1000:
    run: >-
      model=gru4rec_2016 model.hidden=[1000] model.loss=bpr model.hidden_dropout=0.2 model.lr=0.05
      model.momentum=0.2
    published: [0.6322, 0.2467]
  Official best: {run: model=gru4rec_rsc15, published: [0.7283, 0.3205]}
