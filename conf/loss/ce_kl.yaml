_target_: dissensus.losses.CrossEntropyKL
alpha: 0.7
final_alpha: null # Move alpha linearly to this value.
power: 1.0 # Class weights are (N / (K n_k)) ** power.
adaptive: false # Lower a class's weight as it is learnt.
reduction: mean
