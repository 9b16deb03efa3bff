# soft_ce, or wasserstein on a scale, or cross_entropy under an objective with classes of rates.
_target_: auto
