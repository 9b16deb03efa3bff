"""Where inference runs, and in what precision."""

import torch


def pick_device(device: str | torch.device | None = None) -> torch.device:
    return torch.device(device or ("cuda" if torch.cuda.is_available() else "cpu"))


def inference_dtype(device: torch.device) -> torch.dtype:
    """Half precision on a GPU, float32 elsewhere."""
    if device.type != "cuda":
        return torch.float32
    return torch.bfloat16 if torch.cuda.is_bf16_supported(including_emulation=False) else torch.float16
