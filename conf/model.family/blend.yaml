# @package _global_
# Signals that each predict the rates, weighed and calibrated out of fold. See docs/recipes.md.
defaults:
  - /encoder: auto # What the signals read, unless they name their own.
  - /probe: []
  - /signal: [ngrams, sentence, pair]
  - /network: none
  - _self_

model:
  family: blend
  calibrate: true
  weigh_votes: true
  finetune: false # true adds a fine-tuned classifier, and its keys. auto adds it if there are enough items.
  minutes: 12 # The time on two CPU cores within which encoders named auto are chosen.
  inner_folds: auto # What the signals' folds keep whole: groups, or texts alone. auto is what the held-out split does.
encoder:
  views: auto # Those that suit each signal.
  precision: auto # bfloat16 for long work on a CPU that has it in hardware.
