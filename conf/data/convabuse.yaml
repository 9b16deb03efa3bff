# Abuse in conversations with chatbots, from LeWiDi 2023 (Leonardelli et al., 2023). No licence is stated.
defaults:
  - file
  - _self_

path:
  path: LeWiDi_2-2023/ConvAbuse_dataset/ConvAbuse_train.json
  url: https://raw.githubusercontent.com/Le-Wi-Di/le-wi-di.github.io/45d7b06e4c36b59472d6bdf9281f7f1e395eb0e0/LeWiDi_2-2023/ConvAbuse_dataset/ConvAbuse_train.json
val_path:
  path: LeWiDi_2-2023/ConvAbuse_dataset/ConvAbuse_dev.json
  url: https://raw.githubusercontent.com/Le-Wi-Di/le-wi-di.github.io/45d7b06e4c36b59472d6bdf9281f7f1e395eb0e0/LeWiDi_2-2023/ConvAbuse_dataset/ConvAbuse_dev.json
test_path:
  path: LeWiDi_2-2023/ConvAbuse_dataset/ConvAbuse_test.json
  url: https://raw.githubusercontent.com/Le-Wi-Di/le-wi-di.github.io/45d7b06e4c36b59472d6bdf9281f7f1e395eb0e0/LeWiDi_2-2023/ConvAbuse_dataset/ConvAbuse_test.json
labels: ["0", "1"]
kind: single
