# MediaEval 2026 enthymemes. The organisers give the file on request: data.path=merged_annotations_v2.csv
defaults:
  - file
  - _self_

labels: [none, premise, conclusion]
kind: single
val_size: 0.111 # 1,333 rows give 1,185 and 148.
test_size: 0
grouped: false
fold_seed: 42
merged:
  enthymeme: [premise, conclusion]
