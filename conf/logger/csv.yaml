_target_: pytorch_lightning.loggers.CSVLogger
name: null
version: csv
