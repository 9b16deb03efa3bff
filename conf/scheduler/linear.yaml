_target_: dissensus.lightning_modules.schedulers.linear
warmup: 0.1
