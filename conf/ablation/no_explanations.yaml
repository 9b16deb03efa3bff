# @package _global_
# The encoder reads the item alone. The entropies stay.
model:
  use_explanations: false
