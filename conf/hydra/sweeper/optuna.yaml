_target_: hydra_plugins.dissensus_sweeper.OptunaSweeper
n_trials: 100 # Finished or pruned, in the whole study.
n_jobs: 1 # Trials side by side.
seed: 0
pruning: true
time_limit: null # Seconds per trial.
max_failures: 10
final_seeds: 3 # Reruns of the best config, which alone are tested.
storage: null # An Optuna storage URL. By default SQLite in the sweep folder.
study_name: null
space: {}
