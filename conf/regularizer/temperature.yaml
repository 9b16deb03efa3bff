temperature:
  _target_: dissensus.losses.Temperature
  start: 1.5
  anneal: true
