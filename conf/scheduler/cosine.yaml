_target_: dissensus.lightning_modules.schedulers.cosine
