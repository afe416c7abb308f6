#!/usr/bin/env python3
"""Collects an importance file for `quantloupe --importance` from a causal language model and some text.

For each linear layer NAME it writes NAME.in_sq, the mean square of each input, and NAME.out_sq, that of the
loss's gradient at each output. The labels are drawn from the model itself, so half of quantloupe's
weighted_error estimates the KL divergence that a rounding adds to a token.

Needs torch and transformers. Example:
  collect_importance.py HuggingFaceTB/SmolLM2-135M-Instruct book.txt chats.txt -o importance.safetensors
"""

import argparse
import json
import sys
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import torch
from safetensors import safe_open
from safetensors.torch import save_file
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode
from transformers import AutoModelForCausalLM, AutoTokenizer
from transformers.utils import cached_file

LOADED_WORDS = {"block_sparse_moe": "mlp", "w1": "gate_proj", "w2": "down_proj", "w3": "up_proj"}


def sequences_of(tokenizer: Any, texts: Iterable[str], tokens: int, context: int) -> list[Tensor]:
    """About `tokens` tokens, in pieces of at most `context` taken evenly from all over the texts."""
    start = [tokenizer.bos_token_id] if tokenizer.bos_token_id in tokenizer.encode("a")[:1] else []
    step = context - len(start)
    pieces = []
    for text in texts:
        ids = tokenizer.encode(text, add_special_tokens=False, verbose=False)
        pieces += [start + ids[at : at + step] for at in range(0, len(ids), step)]
    count = min(len(pieces), -(-tokens // context))
    return [torch.tensor([pieces[i * len(pieces) // count]]) for i in range(count)]


class Recorder(TorchFunctionMode):  # type: ignore[misc]
    """Sums squares around each product with a weight. Functions are watched, as an expert is no module."""

    def __init__(self, model: Any) -> None:
        super().__init__()
        self.names = {weight: name for name, weight in model.named_parameters() if weight.ndim > 1}
        del self.names[model.get_input_embeddings().weight]  # A tied head is no tensor of its own.
        self.inputs: dict[str, Tensor] = {}
        self.outputs: dict[str, Tensor] = {}
        self.counts: dict[str, Tensor] = {}

    def __torch_function__(self, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        output = function(*args, **(kwargs or {}))
        if function is nn.functional.linear and len(args) > 1:
            self.record(args[0], args[1], output)
        elif function is torch.addmm and len(args) > 2:  # GPT-2's Conv1D
            self.record(args[1], args[2], output)
        return output

    def record(self, inputs: Tensor, matrix: Tensor, output: Tensor) -> None:
        weight = matrix if matrix._base is None else matrix._base
        if weight not in self.names or matrix.shape != weight.shape[-2:]:
            return
        name = self.names[weight]
        expert = (int(matrix.storage_offset()) - int(weight.storage_offset())) // matrix.numel()

        def add(sums: dict[str, Tensor], values: Tensor) -> None:
            squares = values.detach().reshape(-1, values.shape[-1]).float().square().sum(0)
            if name not in sums:
                sums[name] = squares.new_zeros(*weight.shape[:-2], len(squares))
            sums[name].view(-1, len(squares))[expert] += squares

        add(self.inputs, inputs)
        add(self.counts, torch.ones_like(inputs[..., :1]))
        if output.requires_grad:
            output.register_hook(lambda gradient: add(self.outputs, gradient))

    def means(self, tokens: int) -> dict[str, Tensor]:
        """An expert matters as often as it is chosen. One never chosen is a usual one, chosen once."""
        arrays = {}
        for name, counts in self.counts.items():
            for suffix, sums, divisor in (
                ("in_sq", self.inputs, counts.clamp(min=1)),
                ("out_sq", self.outputs, tokens),
            ):
                if name in sums:
                    usual = sums[name].sum(0) / counts.sum()
                    arrays[f"{name}.{suffix}"] = (sums[name].where(counts > 0, usual) / divisor).cpu()
        return arrays


def collect(model: Any, sequences: Sequence[Tensor], inputs_only: bool = False) -> dict[str, Tensor]:
    """The arrays of the file, under the names that the loaded model gives its weights."""
    # Only activations take gradients, which halves the work and needs no second copy of the weights.
    model.eval().requires_grad_(False)
    model.set_experts_implementation("eager")
    recorder = Recorder(model)
    start = model.get_input_embeddings().register_forward_hook(
        lambda _, __, output: output.requires_grad_(not inputs_only).clone()
    )
    for done, ids in enumerate(sequences, 1):
        with recorder:
            logits = model(ids.to(model.device), use_cache=False).logits[0].float()
        if not logits.isfinite().all():
            raise ValueError("the model gives NaN or infinity; try --dtype float32")
        if not inputs_only:
            labels = torch.multinomial(logits.detach().softmax(-1), 1)[:, 0]
            torch.autograd.backward(nn.functional.cross_entropy(logits, labels, reduction="sum"))
        if sys.stderr.isatty():
            print(f"Sequence {done} of {len(sequences)}", end="\r", file=sys.stderr)
    start.remove()
    return recorder.means(sum(ids.numel() for ids in sequences))


def stored_names(model_name: str) -> list[str]:
    """Of the tensors in the checkpoint's safetensors files."""
    find = partial(cached_file, model_name, _raise_exceptions_for_missing_entries=False)
    if single := find("model.safetensors"):
        with safe_open(single, "pt") as file:
            return list(file.keys())
    index = find("model.safetensors.index.json")
    return list(json.loads(Path(index).read_bytes())["weight_map"]) if index else []


def unstacked(name: str, suffix: str, values: Tensor) -> Iterator[tuple[str, Tensor]]:
    """The weights of single experts, which transformers stacks and fuses as it loads them."""
    experts, layer = name.rsplit(".", 1)
    members = ["gate_proj", "up_proj"] if layer == "gate_up_proj" else [layer]
    for expert, row in enumerate(values):
        for index, member in enumerate(members):
            part = row.chunk(len(members))[index] if suffix == "out_sq" else row
            yield f"{experts}.{expert}.{member}.weight", part.clone()


def as_stored(arrays: dict[str, Tensor], stored: Iterable[str], prefix: str) -> dict[str, Tensor]:
    """Undoes what transformers does to a checkpoint's names as it loads it."""

    def bare(name: str) -> tuple[str, ...]:
        return tuple(
            LOADED_WORDS.get(word, word) for word in name.split(".") if word not in ("model", prefix)
        )

    spellings = {bare(name): name for name in stored}
    renamed = {}
    for key, values in arrays.items():
        loaded, suffix = key.rsplit(".", 1)
        was_stacked = values.ndim > 1 and bare(loaded) not in spellings
        for name, part in unstacked(loaded, suffix, values) if was_stacked else [(loaded, values)]:
            renamed[f"{spellings.get(bare(name), name)}.{suffix}"] = part
    return renamed


def parse_arguments(words: Sequence[str] | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("model", help="a folder, or owner/name on the Hugging Face Hub")
    parser.add_argument("text", nargs="+", type=Path, help="UTF-8 files like what the model will read")
    parser.add_argument("-o", "--output", required=True, type=Path, help="the .safetensors file to write")
    parser.add_argument("--tokens", type=int, default=32768, help="how many to use (default: %(default)s)")
    parser.add_argument(
        "--context", type=int, default=512, help="tokens in a sequence (default: %(default)s)"
    )
    parser.add_argument("--inputs-only", action="store_true", help="no out_sq: faster, in less memory")
    parser.add_argument("--device", default="cuda" if torch.cuda.is_available() else "cpu")
    parser.add_argument("--dtype", choices=["auto", "bfloat16", "float32"], default="auto")
    parser.add_argument("--trust-remote-code", action="store_true", help="let the model run its own Python")
    parser.add_argument("--force", action="store_true", help="replace the output if it exists")
    args = parser.parse_args(words)
    if args.tokens < 1 or args.context < 2:
        parser.error("--tokens must be at least 1, and --context at least 2")
    if not args.output.parent.is_dir():
        parser.error(f"there is no folder {args.output.parent}")
    if args.output.exists() and not args.force:
        parser.error(f"{args.output} exists; --force replaces it")
    return args


def read_text(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise ValueError(f"{path} is not UTF-8 text") from None


def main(words: Sequence[str] | None = None) -> None:
    args = parse_arguments(words)
    texts = [read_text(path) for path in args.text]
    tokenizer = AutoTokenizer.from_pretrained(args.model, trust_remote_code=args.trust_remote_code)
    model: Any = AutoModelForCausalLM.from_pretrained(
        args.model, dtype=args.dtype, trust_remote_code=args.trust_remote_code
    )
    context = min(args.context, getattr(model.config, "max_position_embeddings", args.context))
    sequences = sequences_of(tokenizer, texts, args.tokens, context)
    if not sequences:
        raise ValueError("the text is empty")
    torch.manual_seed(0)
    arrays = collect(model.to(args.device), sequences, args.inputs_only)
    tokens = sum(ids.numel() for ids in sequences)
    arrays = as_stored(arrays, stored_names(args.model), model.base_model_prefix)
    save_file(arrays, args.output, {"tokens": str(tokens)})
    weights = sum(key.endswith(".in_sq") for key in arrays)
    print(f"Wrote {args.output}: {weights:,} weights, from {tokens:,} tokens.")


if __name__ == "__main__":
    try:
        main()
    except (OSError, ValueError) as error:
        sys.exit(f"collect_importance.py: {error}")
