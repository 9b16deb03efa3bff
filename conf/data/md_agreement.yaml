# Offensive tweets (Leonardelli et al., 2021), from LeWiDi 2023. For non-commercial research.
defaults:
  - file
  - _self_

path:
  path: LeWiDi_2-2023/MD-Agreement_dataset/MD-Agreement_train.json
  url: https://raw.githubusercontent.com/Le-Wi-Di/le-wi-di.github.io/45d7b06e4c36b59472d6bdf9281f7f1e395eb0e0/LeWiDi_2-2023/MD-Agreement_dataset/MD-Agreement_train.json
  sha256: 0b100595f7d10fd9b4624c647af2888597472b2dea90643dc788278714f57a6d
val_path:
  path: LeWiDi_2-2023/MD-Agreement_dataset/MD-Agreement_dev.json
  url: https://raw.githubusercontent.com/Le-Wi-Di/le-wi-di.github.io/45d7b06e4c36b59472d6bdf9281f7f1e395eb0e0/LeWiDi_2-2023/MD-Agreement_dataset/MD-Agreement_dev.json
  sha256: b42b6b54015589504de259241e14c17ff605baab4eb146effcb17a95fbfd69f5
test_path:
  path: LeWiDi_2-2023/MD-Agreement_dataset/MD-Agreement_test.json
  url: https://raw.githubusercontent.com/Le-Wi-Di/le-wi-di.github.io/45d7b06e4c36b59472d6bdf9281f7f1e395eb0e0/LeWiDi_2-2023/MD-Agreement_dataset/MD-Agreement_test.json
  sha256: a30f185ece8bc99a45ce50e0311593ee1a6882a816c93f6915cabd368f3fad53
labels: ["0", "1"]
kind: single
