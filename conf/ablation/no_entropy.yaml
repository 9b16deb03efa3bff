# @package _global_
model:
  use_entropy: false
