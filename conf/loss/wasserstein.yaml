_target_: dissensus.losses.Wasserstein
reduction: mean
