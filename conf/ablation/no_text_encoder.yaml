# @package _global_
model:
  use_text: false
