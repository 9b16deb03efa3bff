_target_: dissensus.lightning_modules.FusionMLP
size: ${model.fusion_size}
