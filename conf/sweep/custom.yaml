# @package _global_
# Search the command line's own ranges: -m sweep=custom 'model.dropout=interval(0,0.5)'
defaults:
  - override /hydra/sweeper: optuna

hydra:
  sweep:
    dir: outputs/sweeps/AUTO # AUTO stands for a hash of the command, so running it again resumes it.
