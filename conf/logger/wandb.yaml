_target_: pytorch_lightning.loggers.WandbLogger
project: dissensus
entity: null
name: null
group: null # By default the sweep or multirun.
tags: []
offline: false # Without a login it is offline anyway.
log_model: false # Upload the model folder as an artifact.
