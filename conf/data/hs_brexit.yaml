# Hate speech in tweets on Brexit, from LeWiDi 2023 (Leonardelli et al., 2023). No licence is stated.
defaults:
  - file
  - _self_

path:
  path: LeWiDi_2-2023/HS-Brexit_dataset/HS-Brexit_train.json
  url: https://raw.githubusercontent.com/Le-Wi-Di/le-wi-di.github.io/45d7b06e4c36b59472d6bdf9281f7f1e395eb0e0/LeWiDi_2-2023/HS-Brexit_dataset/HS-Brexit_train.json
  sha256: d204d83c7b1a73f037b3aff36aac61357c08a96f96292a37ac7655eb562d81fb
val_path:
  path: LeWiDi_2-2023/HS-Brexit_dataset/HS-Brexit_dev.json
  url: https://raw.githubusercontent.com/Le-Wi-Di/le-wi-di.github.io/45d7b06e4c36b59472d6bdf9281f7f1e395eb0e0/LeWiDi_2-2023/HS-Brexit_dataset/HS-Brexit_dev.json
  sha256: 77c17f95985cbb6db47ffcda637e717a9074f2660e15b5c0c1f9006f50da60a7
test_path:
  path: LeWiDi_2-2023/HS-Brexit_dataset/HS-Brexit_test.json
  url: https://raw.githubusercontent.com/Le-Wi-Di/le-wi-di.github.io/45d7b06e4c36b59472d6bdf9281f7f1e395eb0e0/LeWiDi_2-2023/HS-Brexit_dataset/HS-Brexit_test.json
  sha256: 24e5e1615818ff6e3b96e50245cfe10636ef8ec0ea51f2c2a60acb68858fd195
labels: ["0", "1"]
kind: single
