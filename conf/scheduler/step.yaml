_target_: dissensus.lightning_modules.schedulers.step
every: 10 # epochs
factor: 0.5
