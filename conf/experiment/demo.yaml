# @package _global_
# Every stage with small models on a small model-labelled set. Its score means nothing.
# dissensus train 
defaults:
  - override /data: demo
  - override /objective: multilabel
  - override /loss: cross_label
  - override /encoder: minilm2
  - override /regularizer: entropy_penalty

entropy:
  prompt: nli
  samples: 2
model:
  batch_size: 8
  patience: 5
