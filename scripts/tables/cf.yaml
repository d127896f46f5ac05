title: MovieLens-1M. The classic 8-fold UserCF and ItemCF table, and AutoRec on a 90/10 split.
seeds: 1
metrics: [pooled_precision@10, pooled_recall@10, coverage@10, popularity@10]
# The published figures train on all that is not test data, so these refit with validation included.
common: data=ml-1m refit=true eval.k=[10]
# No time is needed, so a plain CSV of the ratings serves too, and is used where there is one.
preferred_file: ml-1m/ratings_no_time.csv*
rows:
  UserCF:
    run: model=usercf model.neighbours=80 data/split=kfold data.split.folds=8 tuned=none
    published: [0.251, 0.121, 0.203, 7.29]
  ItemCF:
    run: model=itemcf model.neighbours=10 data/split=kfold data.split.folds=8 tuned=none
    published: [0.222, 0.106, 0.191, 7.25]
  I-AutoRec:  # the penalty is the best of eight on validation
    run: model=autorec model.penalty=230 data/split=random eval=rating
    metrics: [rmse]
    published: [0.831]
