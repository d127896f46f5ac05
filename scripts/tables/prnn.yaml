title: p-RNN on Amazon Beauty with its titles. Leave-one-out, all items; the paper's data is not public.
seeds: 1
metrics: [recall@20, mrr@20]
common: data=beauty tuned=none eval.monitor=ndcg@20 trainer.patience=2 trainer.max_epochs=30
# The paper found the parallel network best, trained residually or by interleaving, and mainly in MRR.
# Alternating has twice the patience, since a subnet trains in every other epoch.
rows:
  Item-kNN: {run: model=session_itemknn, published: [null, null]}
  ID only 100: {run: model=prnn model.architecture=id, published: [null, null]}
  ID only 200: {run: model=prnn model.architecture=id model.hidden=200, published: [null, null]}
  Text only 100: {run: model=prnn model.architecture=features, published: [null, null]}
  Concatenated 100: {run: model=prnn model.architecture=concatenated, published: [null, null]}
  Parallel 100+100, simultaneous:
    run: model=prnn model.architecture=parallel model.strategy=simultaneous
    published: [null, null]
  Parallel 100+100, alternating:
    run: model=prnn model.architecture=parallel model.strategy=alternating trainer.patience=4
    published: [null, null]
  Parallel 100+100, residual:
    run: model=prnn model.architecture=parallel model.strategy=residual
    published: [null, null]
  Parallel 100+100, interleaving:
    run: model=prnn model.architecture=parallel model.strategy=interleaving
    published: [null, null]
  Shared-W 100+100, simultaneous:
    run: model=prnn model.architecture=shared_w model.strategy=simultaneous
    published: [null, null]
  Shared-W 100+100, alternating:
    run: model=prnn model.architecture=shared_w model.strategy=alternating trainer.patience=4
    published: [null, null]
  Shared-W 100+100, residual:
    run: model=prnn model.architecture=shared_w model.strategy=residual
    published: [null, null]
  Shared-W 100+100, interleaving:
    run: model=prnn model.architecture=shared_w model.strategy=interleaving
    published: [null, null]
  Interaction 100+100, simultaneous:
    run: model=prnn model.architecture=interaction model.strategy=simultaneous
    published: [null, null]
  Interaction 100+100, alternating:
    run: model=prnn model.architecture=interaction model.strategy=alternating trainer.patience=4
    published: [null, null]
  Interaction 100+100, residual:
    run: model=prnn model.architecture=interaction model.strategy=residual
    published: [null, null]
  Interaction 100+100, interleaving:
    run: model=prnn model.architecture=interaction model.strategy=interleaving
    published: [null, null]
