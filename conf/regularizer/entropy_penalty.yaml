entropy_penalty:
  _target_: dissensus.losses.EntropyPenalty
  weight: 0.05
  reduction: mean
