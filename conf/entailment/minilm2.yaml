name: cross-encoder/nli-MiniLM2-L6-H768
revision: null
max_length: 128
batch_size: 32
finetune: true
unfrozen_layers: 0 # 0 with no LoRA trains the last linear layer alone, on cached vectors.
lora_rank: 0
epochs: 5
learning_rate: 1.0e-3 # Use about 2e-5 for unfrozen layers.
held_out: 0.15 # The share of training items whose pairs are kept for the before and after scores.
seed: 0
