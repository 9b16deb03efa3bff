_target_: dissensus.lightning_modules.MultilabelHead
values: [0.0, 0.25, 0.3333333, 0.5, 0.6666667, 0.75, 1.0]
