defaults:
  - minilm2
  - _self_

name: facebook/bart-large-mnli
unfrozen_layers: 2
epochs: 3
learning_rate: 2.0e-5
