# Any file of votes: data.path=votes.csv
path: null
val_path: null
test_path: null
columns: # Name only those that are not recognised.
  id: null
  text: null
  annotator: null
  label: null
  votes: null
  counts: null
  shares: null
  majority: null
  split: null
  explanation: null
labels: null # The labels in order. By default those that occur.
kind: null # single, multi or ordinal
reader: null
val_size: 0.1
test_size: 0.1
train_size: null
grouped: true
folds: null
fold_seed: 0
gold_explanations: null
merged: null
