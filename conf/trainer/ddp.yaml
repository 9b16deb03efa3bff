defaults:
  - auto
  - _self_

accelerator: gpu
strategy: ddp
devices: -1 # All of them.
