defaults:
  - minilm
  - _self_

name: facebook/bart-large-mnli
views: [checkpoint]
