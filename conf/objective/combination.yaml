_target_: dissensus.lightning_modules.CombinationHead
classes: 20
