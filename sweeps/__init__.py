"""The Optuna sweeper, and the worker processes that isolate trials and DDP jobs."""
