# Question paraphrases (MaiNLP), from LeWiDi 2025. No licence is stated.
defaults:
  - file
  - _self_

path:
  path: LeWiDi_3-2025/Paraphrase/Paraphrase_train.json
  url: https://raw.githubusercontent.com/Le-Wi-Di/le-wi-di.github.io/45d7b06e4c36b59472d6bdf9281f7f1e395eb0e0/LeWiDi_3-2025/Paraphrase/Paraphrase_train.json
  sha256: 2ec98bad361732dbb568e4acea339edbbd747299fbd716e99812e4f14042bc53
val_path:
  path: LeWiDi_3-2025/Paraphrase/Paraphrase_dev.json
  url: https://raw.githubusercontent.com/Le-Wi-Di/le-wi-di.github.io/45d7b06e4c36b59472d6bdf9281f7f1e395eb0e0/LeWiDi_3-2025/Paraphrase/Paraphrase_dev.json
  sha256: 821f8b142d63c9ccc38cb801fa6ca4cdcfe5049c8bfb151c7d7d3dd025db8e03
test_path:
  path: LeWiDi_3-2025/Paraphrase/Paraphrase_test.json
  url: https://raw.githubusercontent.com/Le-Wi-Di/le-wi-di.github.io/45d7b06e4c36b59472d6bdf9281f7f1e395eb0e0/LeWiDi_3-2025/Paraphrase/Paraphrase_test.json
  sha256: 5c2396b91ae84edcf64b1b529b8ade83b1fa3a78b4b930cbcf613b917875ae1d
labels: ["-5", "-4", "-3", "-2", "-1", "0", "1", "2", "3", "4", "5"]
kind: ordinal
