name: kfold
