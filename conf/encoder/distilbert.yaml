defaults:
  - minilm
  - _self_

name: distilbert/distilbert-base-uncased
views: [checkpoint]
