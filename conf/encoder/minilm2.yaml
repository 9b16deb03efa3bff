defaults:
  - minilm
  - _self_

name: cross-encoder/nli-MiniLM2-L6-H768
views: [checkpoint]
