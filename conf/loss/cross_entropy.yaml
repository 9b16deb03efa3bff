_target_: dissensus.losses.CrossEntropy
reduction: mean
