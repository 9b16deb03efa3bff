# @package _global_
entailment:
  finetune: false
