# @package _global_
# The same blend with more and larger encoders, and a fine-tuned one if there are items and time. Up to 80 minutes.
# dissensus train experiment=best data.path=votes.csv
defaults:
  - override /model.family: blend
  - override /signal: [ngrams, sentence, large_sentence, pair, large_pair]
  - override /network: finetuned

model:
  finetune: auto
  minutes: 80
  learning_rate: 3.0e-5
trainer:
  max_epochs: 2
  precision: auto
