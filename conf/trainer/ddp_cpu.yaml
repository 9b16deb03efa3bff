defaults:
  - auto
  - _self_

accelerator: cpu
strategy: ddp
devices: 2
