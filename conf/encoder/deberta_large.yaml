defaults:
  - minilm
  - _self_

name: MoritzLaurer/DeBERTa-v3-large-mnli-fever-anli-ling-wanli
views: [checkpoint]
