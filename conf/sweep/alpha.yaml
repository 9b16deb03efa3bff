# @package _global_
# The second paper's loss: dissensus train -m experiment=enthymeme_run2 data.path=FILE sweep=alpha
defaults:
  - custom

hydra:
  sweeper:
    space:
      loss: ce_kl
      loss.alpha: interval(0, 1)
      loss.power: choice(0, 0.5, 1)
      loss.adaptive: choice(false, true)
    n_trials: 20
