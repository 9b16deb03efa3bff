mean:
  _target_: dissensus.losses.MeanRegularizer
  weight: 0.05
  away: true # false is the sign that the paper prints.
  reduction: mean
