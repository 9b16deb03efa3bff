_target_: dissensus.lightning_modules.Fusion
size: ${model.fusion_size}
