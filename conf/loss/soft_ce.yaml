_target_: dissensus.losses.SoftCrossEntropy
reduction: mean
