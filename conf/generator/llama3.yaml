# Gated: accept its terms on the Hub, then run `hf auth login`.
defaults:
  - smollm2
  - _self_

name: meta-llama/Meta-Llama-3-8B-Instruct
max_new_tokens: 64
batch_size: 1024
memory_mb: 12288
