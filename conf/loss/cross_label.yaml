_target_: dissensus.losses.CrossLabel
alpha: 0.5
reduction: mean
