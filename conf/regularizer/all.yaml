defaults:
  - entropy_penalty
  - mean
  - sum_penalty
  - temperature
