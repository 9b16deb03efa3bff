# @package _global_
# Predictive entropy. By count it would be ln n wherever the samples all differ, so it is by likelihood.
entropy:
  by_meaning: false
  estimator: likelihood
