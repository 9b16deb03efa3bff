sum_penalty:
  _target_: dissensus.losses.SumPenalty
  weight: 0.05
  reduction: mean
