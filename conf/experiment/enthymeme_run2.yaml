# @package _global_
# The second paper's Run 2: Run 1 with KL divergence from the votes mixed in.
# dissensus train experiment=enthymeme_run2 data.path=FILE [data.test_path=FILE]
defaults:
  - enthymeme_run1
  - override /loss: ce_kl

