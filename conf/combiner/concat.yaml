_target_: dissensus.lightning_modules.Concat
