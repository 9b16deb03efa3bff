# 36 NLI items written and labelled by a language model. Scores on them mean nothing.
defaults:
  - file
  - _self_

path: bundled:demo.jsonl
val_size: 0.2
test_size: 0.2
