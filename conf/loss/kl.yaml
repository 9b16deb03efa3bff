_target_: dissensus.losses.KLDivergence
reduction: mean
