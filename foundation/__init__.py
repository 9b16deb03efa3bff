"""What every layer stands on: errors, files, the cache interface and pretrained checkpoints."""
