# @package _global_
# The first paper's pipeline, sized for two cores.
# dissensus train experiment=varierr_cpu
defaults:
  - override /data: varierr
  - override /encoder: deberta_base
  - override /objective: multilabel
  - override /loss: cross_label
  - override /regularizer: entropy_penalty
  - override /combiner: fusion_mlp
  - override /scheduler: step

entropy:
  prompt: nli
  samples: 8
  shortlist: 2
model:
  batch_size: 32
  patience: 5
