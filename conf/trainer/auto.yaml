# Add any other argument of Lightning's Trainer with a plus: +trainer.accumulate_grad_batches=4
accelerator: auto
devices: 1
strategy: auto
precision: 32-true # On a GPU. A CPU always uses float32.
max_epochs: 30
gradient_clip_val: 1.0
