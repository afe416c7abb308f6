"""Writes transformers_tensors.tsv: the tensors of many families, and what transformers says that each is.

Run it with the Python of the interop tests. The models are built without weights, so it downloads nothing.
A line with two columns starts a family: its model_type, and its config. Each other line is a tensor: the
name that save_pretrained gives it, its shape, its kind by the class of its module, and whether its rows are
inputs.
"""

import json
import re
from pathlib import Path

import torch
import transformers
from transformers.core_model_loading import revert_weight_conversion
from transformers.pytorch_utils import Conv1D

FAMILIES = {
    "AutoModelForCausalLM": """llama mistral mixtral qwen2 qwen2_moe qwen3 qwen3_moe qwen3_next qwen3_5_text
        qwen3_5_moe_text gemma gemma2 gemma3_text phi phi3 phimoe deepseek_v2 deepseek_v3 gpt2 openai-gpt
        gpt_bigcode gpt_neo gpt_neox gptj gpt_oss opt bloom falcon mpt stablelm starcoder2 olmo2 olmoe
        cohere granite granitemoe granitemoeshared jetmoe glm4 glm4_moe llama4_text mamba jamba smollm3
        ernie4_5_moe minimax_m2 aria_text hunyuan_v1_moe biogpt ctrl""",
    "AutoModelForSeq2SeqLM": "t5 bart switch_transformers",
    "AutoModelForMaskedLM": "bert distilbert roberta modernbert albert camembert electra mpnet deberta-v2",
    "AutoModelForImageTextToText": "gemma3 llava qwen2_5_vl qwen3_vl_moe",
    "AutoModelForSpeechSeq2Seq": "whisper",
    "AutoModelForImageClassification": "vit",
    "AutoModel": "clip dinov2 imagegpt",
}
LAYERS = ("num_hidden_layers", "num_layers", "num_decoder_layers", "decoder_layers", "depth")
SIZES = {
    **dict.fromkeys(LAYERS, 4),
    **dict.fromkeys(("num_experts", "num_local_experts", "n_routed_experts", "moe_num_experts"), 2),
    **dict.fromkeys(("num_experts_per_tok", "moe_k", "n_group", "topk_group"), 1),
    "moe_intermediate_size": 96,
}
# Settings that a family's default config leaves out, and that its model needs.
REQUIRED = {"hunyuan_v1_moe": {"head_dim": 128}}
STATED = (
    *("model_type", "vocab_size", "hidden_size", "tie_word_embeddings"),
    *("num_experts", "num_local_experts", "n_routed_experts", "moe_num_experts"),
)


def shrink(config):
    for key, value in SIZES.items():
        if isinstance(getattr(config, key, None), int):
            setattr(config, key, value)
    for key in config.sub_configs:
        if getattr(config, key, None) is not None:
            shrink(getattr(config, key))


def stated(config):
    settings = {key: value for key, value in config.to_dict().items() if key in STATED}
    return settings | ({"text_config": stated(config.text_config)} if hasattr(config, "text_config") else {})


def kind_of(model, name, parameter):
    """From the classes and shapes of modules, and not from their names."""
    path, _, leaf = name.rpartition(".")
    module = model.get_submodule(path)
    parent = model.get_submodule(path.rpartition(".")[0])
    classes = type(parent).__name__, type(module).__name__
    if leaf.endswith("bias"):
        return "bias"
    if module is model.get_output_embeddings():
        return "head"
    if isinstance(module, torch.nn.Embedding):
        return "embedding"
    if isinstance(module, torch.nn.modules.conv._ConvNd):
        return "convolution"
    if "Norm" in classes[1]:
        return "norm"
    if parameter.ndim == 3 and any("Expert" in each for each in classes):
        return "experts"
    has_row_per_expert = parameter.ndim == 2 and parameter.shape[0] <= 2
    if has_row_per_expert and any(re.search("Router|Gat|Mo[eEA]|MLP", each) for each in classes):
        return "router"
    return "linear" if isinstance(module, torch.nn.Linear | Conv1D) else "other"


def holds_inputs_first(model, name, kind):
    module = model.get_submodule(name.rpartition(".")[0])
    if kind != "experts":
        return kind == "linear" and isinstance(module, Conv1D)
    if hasattr(module, "in_features"):
        return module.weight.shape[1] == module.in_features
    if hasattr(module, "input_size"):
        return module.weight.shape[1] == module.input_size != module.weight.shape[2]
    return module.gate_up_proj.shape[2] != module.down_proj.shape[1]


def rows_of(model):
    """Each tensor is filled with its own number, so that it is recognised after saving renames it."""
    parameters = list(model.named_parameters(remove_duplicate=False))
    seen = set()
    for number, (name, parameter) in enumerate(parameters):
        parameters[number] = (
            name,
            parameter,
            torch.tensor(number, dtype=torch.int16).expand(parameter.shape),
        )
    chosen = {}
    for name, _, marked in parameters:
        # One layer of each pattern, and one expert, are enough.
        if (pattern := re.sub(r"\d+", "#", name, count=1)) not in seen:
            seen.add(pattern)
            chosen[name] = marked
    for saved_name, saved in revert_weight_conversion(model, chosen).items():
        name, parameter, _ = parameters[saved[(0,) * saved.ndim].item()]
        kind = kind_of(model, name, parameter)
        turned = holds_inputs_first(model, name, kind)
        if kind == "experts" and saved.ndim == 2:
            kind = "linear"
        elif kind == "experts" and saved.shape[1:] == parameter.shape[:0:-1] != parameter.shape[1:]:
            turned = not turned
        if not re.search(r"experts\.(expert_)?1\.", saved_name):
            yield saved_name, "x".join(map(str, saved.shape)), kind, "inputs-first" if turned else "-"


def main():
    lines = []
    for auto_class, families in FAMILIES.items():
        for family in families.split():
            config = transformers.AutoConfig.for_model(family, **REQUIRED.get(family, {}))
            shrink(config)
            with torch.device("meta"):
                model = getattr(transformers, auto_class).from_config(config)
            lines.append((family, json.dumps(stated(config))))
            lines += rows_of(model)
    Path(__file__).with_name("transformers_tensors.tsv").write_text(
        "".join("\t".join(row) + "\n" for row in lines)
    )


if __name__ == "__main__":
    main()
