_target_: dissensus.losses.WeightedCrossEntropy
power: 1.0 # Class weights are (N / (K n_k)) ** power.
adaptive: false # Lower a class's weight as it is learnt.
reduction: mean
