defaults:
  - minilm
  - _self_

name: MoritzLaurer/DeBERTa-v3-base-mnli-fever-anli
views: [checkpoint]
