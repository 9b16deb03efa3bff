_target_: dissensus.losses.MeanSquaredError
reduction: mean
