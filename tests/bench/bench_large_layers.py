"""One layer of each of three large models, and from it the time of the whole model. Runs only if named."""

import shutil

import numpy as np

from bench.random_models import LLAMA, write_model

TOKENS = 2048
DEFAULT_TOKENS = {"evaluate": 4096, "calibrate": 8192}
# DeepSeek-V3 has 256 experts. A token goes to 8 either way, but here an eighth as many are decoded.
DEEPSEEK = {
    **LLAMA,
    "model_type": "deepseek_v3",
    "hidden_size": 7168,
    "first_k_dense_replace": 0,
    "n_routed_experts": 32,
}
# Each model's config, and its layers. Its head counts as the layers that have as many weights.
MODELS = {
    "Llama 3 8B": (
        {**LLAMA, "hidden_size": 4096, "intermediate_size": 14336, "num_attention_heads": 32},
        34.4,
    ),
    "Llama 3 70B": (
        {**LLAMA, "hidden_size": 8192, "intermediate_size": 28672, "num_attention_heads": 64},
        81.2,
    ),
    "DeepSeek-V3": (DEEPSEEK, 62.6),
}


def run(bench):
    ids = bench.scratch / "ids.npy"
    np.save(ids, np.random.default_rng(0).integers(0, 256, (TOKENS // 512, 512)))
    for name, (config, layers) in MODELS.items():
        model = write_model(bench.scratch / "layer", {**config, "num_hidden_layers": 1})
        for command, words in (
            ("evaluate", [model]),
            ("calibrate", ["-o", bench.scratch / "importance", "--force"]),
        ):
            sample = bench.quantloupe(command, model, *words, "--token-ids", ids)
            print(
                f"  {command + ' of a layer of ' + name:48}{sample.seconds:9.1f} s  {sample.peak_mib:.0f} MiB"
            )
            minutes = sample.seconds * layers * DEFAULT_TOKENS[command] / TOKENS / 60
            bench.figure("  minutes for the model, on the default tokens", minutes)
        shutil.rmtree(model)
