"""Both stages on a GPU, with random weights of the paper's model sizes. Only the small models' tokenizers load."""

import tempfile
from typing import Any

import clustering
import generation
from harness import show

LLAMA_3_8B: dict[str, Any] = {
    "vocab_size": 128256,
    "hidden_size": 4096,
    "intermediate_size": 14336,
    "num_hidden_layers": 32,
    "num_attention_heads": 32,
    "num_key_value_heads": 8,
    "max_position_embeddings": 8192,
}


def run(generator: str, items: int) -> None:
    import torch
    import transformers as hf

    from dissensus.entropy import LocalGenerator

    torch.backends.cuda.enable_cudnn_sdp(False)  # As dissensus does, so that the baselines gain from it too.
    with torch.device("cuda"):
        model = hf.AutoModelForCausalLM.from_config(hf.LlamaConfig(**LLAMA_3_8B), dtype=torch.bfloat16).eval()
    sampler = LocalGenerator(generator, batch_size=1024, memory_mb=12288)
    sampler.model = model
    texts = generation.prompts(items)
    for sample in (generation.sample_ours, generation.sample_theirs):
        sample(sampler, texts[:1], 2)  # Warms the kernels up.
    for samples in (16, 128):
        fast, plain = (sample(sampler, texts, samples) for sample in (generation.sample_ours, generation.sample_theirs))
        value = f"{plain['seconds'] / fast['seconds']:.1f}x ({fast['seconds']:.1f} s against {plain['seconds']:.1f} s)"
        show(f"Generation, Llama-3-8B's size, {len(texts)} prompts of {samples} samples", value)

    words = " ".join(texts).split()
    groups = [[" ".join(words[start : start + 16]) for start in range(item, item + 64)] for item in range(2)]
    with tempfile.TemporaryDirectory() as folder:
        labels = dict(enumerate(["contradiction", "neutral", "entailment"]))
        hf.BartForSequenceClassification(hf.BartConfig(id2label=labels)).save_pretrained(folder)
        sampler.tokenizer.backend_tokenizer.post_processor = _bart_template()
        hf.PreTrainedTokenizerFast(tokenizer_object=sampler.tokenizer.backend_tokenizer).save_pretrained(folder)
        clustering.ours(folder, [groups[0][:8]])
        exact, baseline = clustering.ours(folder, groups), clustering.batched(folder, groups)
    rates = (f"{one['pairs']} pairs in {one['seconds']:.1f} s" for one in (exact, baseline))
    value = f"{baseline['seconds'] / exact['seconds']:.1f}x ({' against '.join(rates)})"
    show("Exact clustering against the batched baseline, bart-large's size", value)


def _bart_template() -> Any:
    from tokenizers.processors import RobertaProcessing

    return RobertaProcessing(("</s>", 2), ("<s>", 0))
