"""The KL of our GGUFs and of llama.cpp's at equal size, by llama-perplexity. Runs only if named."""

import json
import re
import subprocess
from pathlib import Path

import numpy as np
from huggingface_hub import snapshot_download

from support.command_line import quantloupe

MODELS = {"SmolLM2-135M": "HuggingFaceTB/SmolLM2-135M-Instruct", "GPT-2": "openai-community/gpt2"}
MIXES = ["IQ4_XS", "Q4_K_M", "Q5_K_M"]
TEXTS = Path(__file__).parents[2] / "resources/text"
CALIBRATION_WINDOWS = 16
JUDGING_WINDOWS = 12  # llama-perplexity scores the second half of each.


def llama_cpp(program, *words):
    done = subprocess.run(
        [program, *map(str, words)], capture_output=True, text=True, errors="replace", check=True
    )
    return done.stdout + done.stderr


class Contest:
    """Both sides calibrate on the first 8,192 tokens of one text, and are judged on another."""

    def __init__(self, name, folder):
        self.folder = folder
        self.plain, self.logits = folder / "plain.gguf", folder / "logits"
        self.imatrix, self.importance = folder / "imatrix.gguf", folder / "importance.safetensors"
        self.feedback = folder / "feedback.safetensors"
        self.model = snapshot_download(name, allow_patterns=["model.safetensors", "*.json", "merges.txt"])

    def prepare(self):
        quantloupe("quantize", self.model, "--scheme", "keep", "-o", self.plain)
        text = TEXTS / "calibration.txt"
        words = ["-m", self.plain, "-f", text, "-c", 512, "--chunks", CALIBRATION_WINDOWS, "--process-output"]
        llama_cpp("llama-imatrix", *words, "--no-ppl", "-o", self.imatrix)
        ids = self.folder / "ids.npy"
        save_first_windows(self.plain, text, ids)
        quantloupe("calibrate", self.plain, "--token-ids", ids, "-o", self.importance)
        quantloupe("calibrate", self.plain, "--token-ids", ids, "--feedback", "-o", self.feedback)
        self.perplexity(self.plain)

    def perplexity(self, path, *words):
        text = ["-f", TEXTS / "evaluation.txt", "-c", 512, "--chunks", JUDGING_WINDOWS]
        return llama_cpp("llama-perplexity", "-m", path, *text, "--kl-divergence-base", self.logits, *words)

    def divergence(self, title, path):
        found = re.search(r"Mean\s+KLD:\s+(\S+) ±\s+(\S+)", self.perplexity(path, "--kl-divergence"))
        mean, error = map(float, found.groups())
        print(f"  {title:48}{mean:9.4f} +- {error:.4f}  {path.stat().st_size / 1e6:.2f} MB", flush=True)
        return mean

    def theirs(self, mix):
        path = self.folder / f"{mix}.gguf"
        llama_cpp("llama-quantize", "--imatrix", self.imatrix, self.plain, path, mix)
        return path

    def ours(self, size, importance):
        plan, path = self.folder / "plan.json", self.folder / "ours.gguf"
        words = ["--target", "llama.cpp", "--size", size, "--importance", importance]
        quantloupe("plan", self.plain, *words, "-o", plan, "--force")
        quantloupe("quantize", self.plain, "--plan", plan, "-o", path, "--force")
        assert path.stat().st_size <= size
        return path


def save_first_windows(model, text, path):
    listed = llama_cpp("llama-tokenize", "-m", model, "-f", text, "--ids", "--log-disable")
    ids = json.loads(re.search(r"\[[\d, ]+\]", listed).group())
    np.save(path, np.reshape(ids[: CALIBRATION_WINDOWS * 512], (-1, 512)))


def run(bench):
    for title, model in MODELS.items():
        (bench.scratch / title).mkdir()
        contest = Contest(model, bench.scratch / title)
        contest.prepare()
        for mix in MIXES:
            path = contest.theirs(mix)
            theirs = contest.divergence(f"{title}: llama.cpp's {mix}", path)
            for name, importance in (("importance", contest.importance), ("feedback", contest.feedback)):
                ours = contest.divergence(
                    f"  our plan of that size, with {name}", contest.ours(path.stat().st_size, importance)
                )
                bench.figure(
                    "  per cent less KL",
                    100 * (1 - ours / theirs),
                    at_least=40 if name == "feedback" else None,
                )
