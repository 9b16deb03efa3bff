_target_: dissensus.losses.Manhattan
reduction: mean
