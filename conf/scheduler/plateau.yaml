_target_: dissensus.lightning_modules.schedulers.plateau
patience: 2
factor: 0.5
