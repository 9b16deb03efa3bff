defaults:
  - minilm
  - _self_

name: vinai/bertweet-base
views: [checkpoint]
max_length: 128
normalize_tweets: true
