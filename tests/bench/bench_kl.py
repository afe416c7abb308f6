"""KL divergence of quantized copies of SmolLM2-135M-Instruct, and what predicts it. Runs only if named."""

import shutil
from collections import defaultdict
from pathlib import Path

import numpy as np
import torch
from huggingface_hub import hf_hub_download
from safetensors.torch import load_file, save_file
from transformers import AutoTokenizer

from bench.divergence import Judge
from collect_importance import collect, sequences_of
from support.command_line import analyze, quantloupe

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
FORTUNES = Path("/usr/share/games/fortunes")
CONTEXT = 256
IMPORTANCE_TEXT = ["education", "politics", "work"], 3072
JUDGING_TEXT = ["literature", "science"], 1536
BITS = 4.5
FULL = "int4:group32:full:scale=bf16"
PLAIN = ["int4:group32:scale=bf16", FULL, "int4:group64:asym:scale=bf16", "int4:group48:asym:scale=bf16"]
FUSED = {"k_proj": "q_proj", "v_proj": "q_proj", "up_proj": "gate_proj"}
# What each measure that needs no importance file multiplies a matrix's squared error by.
FACTORS = {
    "squared error": lambda weight: 1.0,
    "relative error": lambda weight: 1 / float(weight.square().sum()),
    "relative error x weights": lambda weight: 1 / float(weight.square().mean()),
}


def sequences(folder, files, tokens):
    texts = [(FORTUNES / file).read_text(errors="replace").split("\n%\n") for file in files]
    unwrapped = ["\n\n".join(" ".join(entry.split()) for entry in entries) for entries in texts]
    return sequences_of(AutoTokenizer.from_pretrained(folder), unwrapped, tokens, CONTEXT)


def spearman(left, right):
    return np.corrcoef(np.argsort(np.argsort(left)), np.argsort(np.argsort(right)))[0, 1]


class Study:
    def __init__(self, scratch):
        files = ["config.json", "tokenizer.json", "tokenizer_config.json", "model.safetensors"]
        self.folder = [Path(hf_hub_download(MODEL, file)) for file in files][-1].parent
        self.scratch = scratch
        self.judge = Judge(self.folder, sequences(self.folder, *JUDGING_TEXT))
        torch.manual_seed(0)
        self.arrays = collect(self.judge.model, sequences(self.folder, *IMPORTANCE_TEXT))
        self.inputs = {key: row for key, row in self.arrays.items() if key.endswith(".in_sq")}
        self.linear = {
            name: w.data for name, w in self.judge.weights.items() if f"{name}.in_sq" in self.inputs
        }

    def weighed_by(self, arrays):
        save_file(arrays, self.scratch / "importance")
        return "--importance", self.scratch / "importance"

    def copy(self, *options):
        """The linear weights that `quantize` writes, decoded, and the bytes of its tensors' files."""
        packed, plain = self.scratch / "packed", self.scratch / "plain"
        quantloupe("quantize", self.folder, *options, "-o", packed)
        quantloupe("dequantize", packed, "--dtype", "f32", "--include", "*_proj.*", "-o", plain)
        size = sum(file.stat().st_size for file in packed.glob("*.safetensors"))
        weights = {
            name: values for file in plain.glob("*.safetensors") for name, values in load_file(file).items()
        }
        shutil.rmtree(packed)
        shutil.rmtree(plain)
        return weights, size

    def row(self, title, *options):
        weights, size = self.copy(*options)
        means = self.judge.divergences(weights)
        spread = np.std(means, ddof=1) / np.sqrt(len(means))
        print(f"  {title:48}{np.mean(means):9.4f} +- {spread:.4f}  {size / 1e6:.2f} MB", flush=True)
        return np.mean(means)

    def planned_row(self, title, planning=(), writing=()):
        plan = self.scratch / "plan.json"
        quantloupe("plan", self.folder, "--bits", BITS, *planning, "-o", plan)
        divergence = self.row(title, "--plan", plan, *writing)
        plan.unlink()
        return divergence

    def compare_uniform(self):
        """Returns the KL of the best plain rounding."""
        plain = min(self.row(scheme, "--scheme", scheme) for scheme in PLAIN)
        importance = self.weighed_by(self.arrays)
        self.row("full, search", "--scheme", f"{FULL}:search")
        self.row("full, search, importance", "--scheme", f"{FULL}:search", *importance)
        return plain

    def compare_plans(self, bench, plain):
        importance = self.weighed_by(self.arrays)
        guided = self.planned_row("plan, importance", importance, importance)
        bench.figure("per cent below the best plain rounding", 100 * (1 - guided / plain), at_least=25)
        self.planned_row("plan for vllm, importance", ("--target", "vllm", *importance), importance)
        inputs = self.weighed_by(self.inputs)
        single = self.row("full, search, inputs only", "--scheme", f"{FULL}:search", *inputs)
        mixed = self.planned_row("plan, importance of inputs only", inputs, inputs)
        bench.figure("per cent below one scheme, with inputs only", 100 * (1 - mixed / single), at_least=0)
        self.planned_row("plan")

    def compare_built_in(self, bench):
        """No Python has a part in this plan: it is calibrated on the built-in text."""
        plain = self.row(PLAIN[0], "--scheme", PLAIN[0])
        importance = "--importance", self.scratch / "built-in.safetensors"
        quantloupe("calibrate", self.folder, "-o", importance[1])
        guided = self.planned_row("plan, calibrated on the built-in text", importance, importance)
        bench.figure("its KL over the plain scheme's", guided / plain, at_most=0.5)

    def compare_measures(self):
        """An importance file that is even within each matrix makes the planner minimise another measure."""
        for title, factor in FACTORS.items():
            even = {f"{name}.in_sq": torch.full(w.shape[1:], factor(w)) for name, w in self.linear.items()}
            importance = self.weighed_by(self.with_even_outputs(even))
            self.planned_row(f"plan by {title}", importance, importance)
        importance = self.weighed_by(self.with_even_outputs(self.inputs))
        self.planned_row("plan by weighted_error, inputs only", importance, importance)

    def with_even_outputs(self, inputs):
        """`plan` minimises weighted_error only if the file has `out_sq`."""
        return inputs | {f"{name}.out_sq": torch.ones(len(w)) for name, w in self.linear.items()}

    def sampled_sets(self):
        """Each of the four kinds of fused set, in every third layer."""
        sets = defaultdict(list)
        for name in self.linear:
            _, _, layer, _, kind, _ = name.split(".")
            sets[int(layer), FUSED.get(kind, kind)].append(name)
        first_layers = {"down_proj": 0, "gate_proj": 1, "o_proj": 2, "q_proj": 0}
        return [names for (layer, kind), names in sets.items() if layer % 3 == first_layers[kind]]

    def rank_layers(self):
        weights, _ = self.copy("--scheme", FULL)
        sets = self.sampled_sets()
        truth = [
            np.mean(self.judge.divergences({name: weights[name] for name in names}, 2)) for names in sets
        ]

        def results(arrays):
            document = analyze(self.folder, [FULL], *self.weighed_by(arrays))
            return {tensor["name"]: tensor["results"][0] for tensor in document["tensors"]}

        def summed(value):
            return np.array([sum(map(value, names)) for names in sets])

        both = results(self.arrays)
        inputs = results(self.inputs)
        noise = {name: both[name]["mse"] * weight.numel() for name, weight in self.linear.items()}
        measures = {
            "SQNR, lowest first": summed(noise.get)
            / summed(lambda name: float(self.linear[name].square().sum()))
        }
        for title, factor in FACTORS.items():
            measures[title] = summed(lambda name, factor=factor: noise[name] * factor(self.linear[name]))
        measures["weighted_error, inputs only"] = summed(lambda name: inputs[name]["weighted_error"])
        measures["weighted_error"] = summed(lambda name: both[name]["weighted_error"])
        sizes = summed(lambda name: self.linear[name].numel())
        print(f"  Spearman's correlation with the KL of {len(sets)} sets, each rounded alone; and per weight")
        for title, values in measures.items():
            each = values if title.startswith("SQNR") else values / sizes
            print(f"  {title:48}{spearman(values, truth):9.2f}{spearman(each, truth / sizes):9.2f}")
        ratios = np.percentile(measures["weighted_error"] / 2 / truth, [0, 25, 50, 75, 100])
        print(f"  half of weighted_error over KL: least, quartiles and most {ratios.round(2)}", flush=True)


def run(bench):
    study = Study(bench.scratch)
    study.compare_built_in(bench)
    study.compare_plans(bench, study.compare_uniform())
    study.compare_measures()
    study.rank_layers()
