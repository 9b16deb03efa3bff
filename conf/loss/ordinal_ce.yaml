_target_: dissensus.losses.OrdinalCrossEntropy
sigma: 0.25
reduction: mean
