"""Writes a model of transformers as a GGUF, with the keys, names and layouts of llama.cpp's converter."""

import json
import math
import re
from collections import defaultdict

import gguf
import torch
import transformers
from safetensors.torch import load_file

ARCHITECTURES = {
    "gpt2": "gpt2",
    "llama": "llama",
    "mistral": "llama",
    "mixtral": "llama",
    "phi3": "phi3",
    "qwen2": "qwen2",
    "qwen3": "qwen3",
    "qwen3_moe": "qwen3moe",
    "qwen3_5_text": "qwen35",
    "qwen3_5_moe_text": "qwen35moe",
    "deepseek_v3": "deepseek2",
    "gemma3_text": "gemma3",
}
FIRST_LETTER = 3 + 256  # After the special tokens and the bytes.


def text_of(ids):
    """In the vocabulary of a model that has no tokenizer, each token from FIRST_LETTER on is one letter."""
    return "".join(chr(0x4E00 + token) for token in ids)


def add_letters(writer, size):
    kinds = gguf.TokenType
    bytes_ = [f"<0x{byte:02X}>" for byte in range(256)]
    writer.add_tokenizer_model("llama")
    writer.add_token_list(["<unk>", "<s>", "</s>", *bytes_, *text_of(range(FIRST_LETTER, size))])
    types = [kinds.UNKNOWN, kinds.CONTROL, kinds.CONTROL] + [kinds.BYTE] * 256
    writer.add_token_types(types + [kinds.NORMAL] * (size - FIRST_LETTER))
    writer.add_token_scores([0.0] * size)
    writer.add_add_bos_token(False)
    writer.add_add_space_prefix(False)


def add_smollm_tokenizer(writer, folder):
    document = json.loads((folder / "tokenizer.json").read_text())
    vocabulary, added = document["model"]["vocab"], {token["content"] for token in document["added_tokens"]}
    tokens, kinds = sorted(vocabulary, key=vocabulary.get), gguf.TokenType
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(tokens)
    writer.add_token_types([kinds.CONTROL if token in added else kinds.NORMAL for token in tokens])
    gguf.SpecialVocab(folder, load_merges=True).add_to_gguf(writer)
    writer.add_add_bos_token(False)


def tensors_of_text_part(tensors):
    """With one stack for each projection of the experts."""
    plain, stacks = {}, defaultdict(dict)
    for stored, values in tensors.items():
        if re.search("visual|vision|multi_modal", stored):
            continue
        name = stored.replace("language_model.", "")
        for mixtral, usual in {"w1": "gate_proj", "w2": "down_proj", "w3": "up_proj"}.items():
            name = re.sub(rf"block_sparse_moe(\.experts\.\d+\.){mixtral}", rf"mlp\1{usual}", name)
        if expert := re.search(r"(?<=\.experts)\.(\d+)", name):
            stacks[name[: expert.start()] + name[expert.end() :]][int(expert[1])] = values
        elif name.endswith("experts.gate_up_proj"):
            for part, half in zip(("gate", "up"), values.chunk(2, dim=1), strict=True):
                plain[name.replace("gate_up", part) + ".weight"] = half
        else:
            plain[name + ".weight" if name.endswith("experts.down_proj") else name] = values
    return plain | {name: torch.stack([each[k] for k in sorted(each)]) for name, each in stacks.items()}


def reordered(values, outer, inner):
    """The rows of `outer` blocks of `inner` parts each, as `inner` blocks of `outer` parts."""
    return values.unflatten(0, (outer, inner, -1)).transpose(0, 1).reshape(values.shape)


class Conversion:
    """Tests may change `keys` before they write. `splits_latent` gives DeepSeek's newer layout."""

    def __init__(self, folder, splits_latent=True):
        self.folder, self.splits_latent = folder, splits_latent
        self.config = transformers.AutoConfig.from_pretrained(folder).get_text_config()
        self.architecture = ARCHITECTURES[self.config.model_type]
        self.keys, self.tensors = {}, {}
        self.add_common_keys()
        getattr(self, f"add_{self.architecture}_keys", lambda: None)()
        self.tensors |= self.converted(load_file(folder / "model.safetensors"))

    def setting(self, *names):
        return next(filter(None, (getattr(self.config, name, None) for name in names)), None)

    def add_common_keys(self):
        config = self.config
        keys = {
            "block_count": config.num_hidden_layers,
            "context_length": config.max_position_embeddings,
            "embedding_length": config.hidden_size,
            "feed_forward_length": self.setting("intermediate_size", "n_inner"),
            "attention.head_count": config.num_attention_heads,
            "attention.head_count_kv": self.setting("num_key_value_heads"),
            "attention.key_length": self.setting("head_dim"),
            "attention.value_length": self.setting("head_dim"),
            "attention.layer_norm_rms_epsilon": self.setting("rms_norm_eps"),
            "attention.layer_norm_epsilon": self.setting("layer_norm_epsilon"),
            "expert_count": self.setting("n_routed_experts", "num_local_experts", "num_experts"),
            "expert_used_count": self.setting("num_experts_per_tok"),
            "expert_group_count": self.setting("n_group"),
            "expert_group_used_count": self.setting("topk_group"),
            "expert_feed_forward_length": self.setting("moe_intermediate_size"),
            "expert_shared_feed_forward_length": self.setting("shared_expert_intermediate_size"),
        }
        self.keys = {key: value for key, value in keys.items() if value is not None}
        if rope := self.setting("rope_parameters"):
            self.add_rope(rope.get("full_attention", rope))

    def add_rope(self, rope):
        config, kind = self.config, rope["rope_type"]
        head = (
            self.setting("qk_rope_head_dim", "head_dim") or config.hidden_size // config.num_attention_heads
        )
        size = int(head * rope.get("partial_rotary_factor", 1))
        original = rope.get("original_max_position_embeddings")
        self.keys["rope.freq_base"] = float(rope["rope_theta"])
        if self.architecture not in ("qwen2", "qwen3", "qwen3moe", "gemma3"):
            self.keys["rope.dimension_count"] = size
        if kind in ("linear", "yarn"):
            self.keys |= {"rope.scaling.type": kind, "rope.scaling.factor": rope["factor"]}
        if kind in ("yarn", "longrope"):
            self.keys["rope.scaling.original_context_length"] = original
        if kind == "llama3":
            turns = original * rope["rope_theta"] ** (-torch.arange(0, size, 2) / size) / math.tau
            low, high = rope["low_freq_factor"], rope["high_freq_factor"]
            kept = ((turns - low) / (high - low)).clamp(0, 1)
            self.tensors["rope_freqs.weight"] = 1 / ((1 - kept) / rope["factor"] + kept)
        if kind == "longrope":
            gain = math.sqrt(1 + math.log(config.max_position_embeddings / original, original))
            self.keys["rope.scaling.attn_factor"] = gain
            for length in ("long", "short"):
                self.tensors[f"rope_factors_{length}.weight"] = torch.tensor(rope[f"{length}_factor"])

    def add_gpt2_keys(self):
        self.keys.setdefault("feed_forward_length", 4 * self.config.hidden_size)

    def add_phi3_keys(self):
        self.keys["attention.sliding_window"] = self.config.sliding_window or 0

    def add_gemma3_keys(self):
        self.keys["attention.sliding_window"] = self.config.sliding_window
        local_base = self.config.rope_parameters["sliding_attention"]["rope_theta"]
        if local_base != 1e4:
            self.keys["rope.freq_base_swa"] = float(local_base)

    def add_qwen35_keys(self):
        config = self.config
        self.keys |= {
            "rope.dimension_sections": [*config.rope_parameters["mrope_section"], 0],
            "full_attention_interval": config.layer_types.index("full_attention") + 1,
            "ssm.conv_kernel": config.linear_conv_kernel_dim,
            "ssm.state_size": config.linear_key_head_dim,
            "ssm.group_count": config.linear_num_key_heads,
            "ssm.time_step_rank": config.linear_num_value_heads,
            "ssm.inner_size": config.linear_num_value_heads * config.linear_value_head_dim,
        }

    add_qwen35moe_keys = add_qwen35_keys

    def add_deepseek2_keys(self):
        config = self.config
        heads = {"key": config.qk_nope_head_dim + config.qk_rope_head_dim, "value": config.v_head_dim}
        cache = {"key": config.kv_lora_rank + config.qk_rope_head_dim, "value": config.kv_lora_rank}
        for kind, size in heads.items():
            self.keys[f"attention.{kind}_length"] = cache[kind] if self.splits_latent else size
            if self.splits_latent:
                self.keys |= {f"attention.{kind}_length_mla": size, "attention.head_count_kv": 1}
        self.keys |= {
            "attention.q_lora_rank": config.q_lora_rank or 0,
            "attention.kv_lora_rank": config.kv_lora_rank,
            "leading_dense_block_count": config.first_k_dense_replace,
            "expert_shared_count": config.n_shared_experts,
            "expert_gating_func": int(gguf.ExpertGatingFuncType.SIGMOID),
            "expert_weights_scale": config.routed_scaling_factor,
            "expert_weights_norm": config.norm_topk_prob,
        }
        if weight := config.rope_parameters.get("mscale_all_dim"):
            self.keys["rope.scaling.yarn_log_multiplier"] = 0.1 * weight

    def converted(self, tensors):
        architecture = next(key for key, name in gguf.MODEL_ARCH_NAMES.items() if name == self.architecture)
        names = gguf.get_tensor_name_map(architecture, self.config.num_hidden_layers)
        result = {}
        for original, values in tensors_of_text_part(tensors).items():
            renamed = original.replace("correction_bias", "correction.bias").replace(
                "dt_bias", "dt_proj.bias"
            )
            name = names.get_name(renamed, try_suffixes=[".weight", ".bias"])
            assert name, original
            if ".attn_kv_b." in name and self.splits_latent:
                heads = values.unflatten(0, (self.config.num_attention_heads, -1))
                result[name.replace("kv_b", "k_b")] = heads[:, : self.config.qk_nope_head_dim].mT
                result[name.replace("kv_b", "v_b")] = heads[:, self.config.qk_nope_head_dim :]
            else:
                result[name] = self.changed(original, values)
        return result

    def changed(self, name, values):
        config = self.config
        if self.architecture == "gpt2" and re.search(r"\.c_\w+\.weight", name):
            return values.T
        if self.architecture == "llama" and re.search(r"\.[qk]_proj\.", name):
            heads = values.chunk(
                config.num_attention_heads if "q_proj" in name else config.num_key_value_heads
            )
            return torch.cat([reordered(head, 2, len(head) // 2) for head in heads])
        if "linear_attn" in name:
            return values if name.endswith("norm.weight") else self.with_heads_in_turn(name, values)
        adds_one = self.architecture in ("gemma3", "qwen35", "qwen35moe") and name.endswith("norm.weight")
        return values + 1 if adds_one else values

    def with_heads_in_turn(self, name, values):
        key_heads = self.config.linear_num_key_heads
        sharing = self.config.linear_num_value_heads // key_heads
        if "out_proj" in name:
            return reordered(values.T, key_heads, sharing).T
        values = -values.exp() if name.endswith("A_log") else values.squeeze()
        has_keys = "in_proj_qkv" in name or "conv1d" in name
        first = 2 * key_heads * self.config.linear_key_head_dim if has_keys else 0
        return torch.cat([values[:first], reordered(values[first:], key_heads, sharing)])

    def write(self, path, matrices=torch.float32):
        writer = gguf.GGUFWriter(path, self.architecture)
        adders = {
            int: writer.add_uint32,
            float: writer.add_float32,
            bool: writer.add_bool,
            str: writer.add_string,
            list: writer.add_array,
        }
        for key, value in self.keys.items():
            adders[type(value)](f"{self.architecture}.{key}", value)
        if (self.folder / "tokenizer.json").exists():
            add_smollm_tokenizer(writer, self.folder)
        else:
            add_letters(writer, len(self.tensors["token_embd.weight"]))
        for name, values in self.tensors.items():
            dtype = matrices if values.ndim > 1 else torch.float32
            writer.add_tensor(name, values.to(dtype).contiguous().numpy())
        writer.write_header_to_file()
        writer.write_kv_data_to_file()
        writer.write_tensors_to_file()
        writer.close()
        return path
