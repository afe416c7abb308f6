"""The HTML report of 100,000 experts under three schemes: its size, and how soon Chromium shows it."""

import time

import numpy as np

from bench.harness import Sample
from support.browser import CHROMIUM, PAINTED, browser
from support.tensor_files import DTYPES, save

TENSORS = 100_000
ROLES = ["gate_proj", "up_proj", "down_proj"]


def timed(action, *arguments):
    start = time.perf_counter()
    action(*arguments)
    return Sample(time.perf_counter() - start)


def run(bench):
    # Heavy tails, so that the tensors differ and many stand out.
    weights = np.random.default_rng(0).standard_t(3, (TENSORS, 8, 128)).astype(DTYPES["BF16"])
    names = (
        f"model.language_model.layers.{i // 1152}.mlp.experts.{i // 3 % 384}.{ROLES[i % 3]}.weight"
        for i in range(TENSORS)
    )
    model = save(bench.scratch / "experts.safetensors", dict(zip(names, weights, strict=True)))
    report = bench.scratch / "experts.html"
    analysis = bench.quantloupe("analyze", model, "--scheme", "fp8,nvfp4,int4:group128", "--report", report)
    model.unlink()
    bench.figure("seconds to analyze and write it", analysis.seconds)
    bench.figure("MB", report.stat().st_size / 1e6, at_most=20)
    if CHROMIUM is None:
        print("  Opening it is skipped: it needs Debian's chromium.")
        return

    sort = f"document.querySelector('#tensors th button').click(); {PAINTED}"
    with browser() as page:
        opening, _ = bench.race(
            {
                "opening, until it is painted": lambda: timed(page.open, report),
                "sorting by name": lambda: timed(page.evaluate, sort),
            }
        )
        assert not page.complaints(), page.complaints()
        assert "of 100,000" in page.evaluate("document.querySelector('#tensors .pager').textContent")
    bench.figure("seconds to open", opening.seconds, at_most=3)
