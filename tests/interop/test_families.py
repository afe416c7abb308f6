"""No loader misreads what `quantize` writes, and each loader that it names loads the output.

By default this runs a family for each kind of fault. QUANTLOUPE_ALL_FAMILIES=1 runs them all.
"""

import functools
import logging
import multiprocessing
import os
import re
import shutil
import subprocess
import sys
import warnings
from concurrent.futures import ProcessPoolExecutor
from importlib import import_module
from pathlib import Path
from unittest import mock

import pytest
import torch

from family_cases import CASES, UNTIED_CASES, run_quantize, write_case
from support.command_line import BINARY, quantloupe
from tiny_families import FAMILIES, save_tiny_model

VLLM = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "quantloupe/vllm"
SUBSET = [
    *("llama", "mixtral", "deepseek_v32", "granitemoe", "llama4_text", "gemma4_text", "phimoe"),
    *("nemotron_h", "gpt_oss", "qwen3_5", "falcon", "whisper", "bloom"),
]
CHOSEN = list(FAMILIES) if os.environ.get("QUANTLOUPE_ALL_FAMILIES") else SUBSET
NEVER_REFUSED = re.compile(r"llama|mistral|qwen|gemma|phi|mixtral|deepseek")
LOADERS = ["transformers", "vllm"]
COLUMNS = ["fp8", "e4m3:channel", "int4:group128", "nvfp4", "mixed", "head", "embedding"]


def start_worker():
    os.environ.update(HF_HUB_OFFLINE="1", TQDM_DISABLE="1")
    warnings.simplefilter("ignore")
    logging.disable(logging.ERROR)
    torch.set_num_threads(1)


def try_loading(loader, *arguments):
    """Gives "loads", "raises: ..." or "misreads: ...". It runs in the loader's own process."""
    module = import_module(f"load_in_{loader}")
    try:
        faults = module.faults_of(*arguments)
    except Exception as error:
        return f"raises: {error!r:.300}"
    return f"misreads: {faults}" if faults else "loads"


@pytest.fixture(scope="module", params=LOADERS)
def loader(request):
    """Its name, and a function that gives the outcome of each way in which it loads a folder."""
    name = request.param
    if name == "vllm" and not (VLLM / "quantloupe-vllm.txt").exists():
        pytest.skip("vLLM is not installed; installer/test.sh --interop installs it")
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), start_worker) as worker:
        # The worker starts with this path, so transformers sees vLLM's packages from its first import.
        with mock.patch.object(sys, "path", [*sys.path, *([str(VLLM)] if name == "vllm" else [])]):
            worker.submit(int).result()

        def outcomes(original, folder, layout=None):
            ways = [(), (True,)] if name == "transformers" and layout == "fp8" else [()]
            return [worker.submit(try_loading, name, original, folder, *way).result() for way in ways]

        yield name, outcomes


@pytest.fixture(scope="module")
def written(tmp_path_factory):
    """A function from a family, a case and a target to the original, the output, and what `quantize` said."""
    root = tmp_path_factory.mktemp("families")

    @functools.cache
    def original_of(family, is_untied):
        folder = root / f"{family}{'-untied' if is_untied else ''}"
        save_tiny_model(family, folder, **({"tie_word_embeddings": False} if is_untied else {}))
        return folder

    @functools.cache
    def write(family, case, target):
        original = original_of(family, case in UNTIED_CASES)
        output = root / f"{family}-{case.replace(':', '-')}-{target}"
        return original, output, write_case(case, original, output, target)

    return lambda family, case, target=None: write(family, case, target)


def findings_of(result):
    return [finding["code"] for finding in result["findings"]]


def differs_for_a_target(result):
    return isinstance(result, str) or (result is not None and "experts-kept" in findings_of(result))


@pytest.mark.parametrize("family", CHOSEN)
def test_no_output_is_misread_and_each_named_loader_loads_it(written, loader, family):
    name, outcomes = loader
    original = written(family, "fp8")[0]
    is_testable = outcomes(original, original) == ["loads"]
    faults = []
    for case in CASES:
        attempts = [written(family, case)]
        if differs_for_a_target(attempts[0][2]):
            attempts.append(written(family, case, name))
        for original, output, result in attempts:
            if not isinstance(result, dict):
                continue
            found = (
                outcomes(original, output, result["layout"]) if is_testable else ["raises: on the original"]
            )
            is_named = name in result["loaders"]
            if any(each.startswith("misreads") or (is_named and each != "loads") for each in found):
                faults.append((output.name, found))
    assert faults == []


@pytest.mark.parametrize("family", CHOSEN)
def test_check_and_compare_agree_with_quantize(written, family):
    for case in CASES:
        for target in (None, "vllm") if differs_for_a_target(written(family, case)[2]) else (None,):
            original, output, result = written(family, case, target)
            if isinstance(result, dict):
                checked = quantloupe("check", output, "--headers-only", "--fail-on", "warning")
                limits = [each["message"] for each in checked["findings"] if each["code"] == "loader-limit"]
                assert not [text for text in limits if text.split()[0].lower() in result["loaders"]], (
                    output.name
                )
    original, output, result = written(family, "int4:group128", "vllm")
    if isinstance(result, dict):
        compared = quantloupe("compare", original, output, "--fail-on", "warning")
        assert compared["skipped"] == []


@pytest.mark.parametrize("family", [family for family in CHOSEN if NEVER_REFUSED.match(family)])
def test_mainstream_families_are_written(written, family):
    for case in ("fp8", "int8:channel", "int4:group128"):
        assert written(family, case)[2]["loaders"], case


@pytest.mark.parametrize("family", ["falcon", "mamba"])
@pytest.mark.parametrize("case", ["fp8", "int4:group128"])
def test_a_refusal_names_a_scheme_that_loads(written, family, case):
    assert "--scheme e4m3:channel loads in transformers" in " ".join(written(family, case)[2].split())
    assert written(family, "e4m3:channel")[2]["loaders"] == ["transformers"]


def test_plan_says_why_no_candidate_suits_the_experts(written):
    command = [BINARY, "plan", written("mixtral", "fp8")[0], "--bits", "14", "--scheme", "nvfp4"]
    run = subprocess.run(command, capture_output=True, text=True)
    assert run.returncode == 2
    assert "misreads experts in NVFP4" in run.stderr
    assert subprocess.run([*command, "--target", "vllm"], capture_output=True).returncode == 0


def documented_support():
    text = (Path(__file__).parents[2] / "docs/loaders.md").read_text()
    rows = [
        [cell.strip() for cell in line.split("|")[1:-1]]
        for line in text.splitlines()
        if line.startswith("| `")
    ]
    return {
        family: cells
        for families, *cells in rows
        for family in re.findall(r"`(\w+)`", families)
        if len(cells) == len(COLUMNS)
    }


def cell_of(written, family, case):
    result = written(family, case)[2]
    if isinstance(result, str):
        aimed = written(family, case, "vllm")[2]
        return "(V)" if isinstance(aimed, dict) and "vllm" in aimed["loaders"] else "-"
    return " ".join(name[0].upper() for name in LOADERS if result and name in result["loaders"]) or "-"


def test_the_manual_lists_every_family():
    assert documented_support().keys() == FAMILIES.keys()
    assert len(FAMILIES) >= 40


@pytest.mark.parametrize("family", CHOSEN)
def test_the_manuals_table_of_support(written, family):
    assert [cell_of(written, family, case) for case in COLUMNS] == documented_support()[family]


@pytest.mark.parametrize("family", ["llama", "mixtral", "qwen3_moe", "llama4_text"])
@pytest.mark.parametrize("is_aimed", [False, True])
def test_what_plan_chooses_loads(written, loader, tmp_path, family, is_aimed):
    name, outcomes = loader
    original = written(family, "head")[0]
    # The search of scales and zero points would move these weights, which plain rounding keeps.
    options = [
        "--scheme",
        "int4:group128,int8:channel,e4m3:channel,nvfp4",
        *(["--target", name] if is_aimed else []),
    ]
    plan = quantloupe("plan", original, "--bits", 6, "-o", tmp_path / "plan.json", *options)
    assert ("lm_head.weight" in [tensor["name"] for tensor in plan["tensors"]]) == is_aimed
    result = run_quantize(original, tmp_path / "output", "--plan", tmp_path / "plan.json")
    assert result["bytes"] == plan["bytes"]
    (found,) = outcomes(original, tmp_path / "output")
    assert found == "loads" or (name not in result["loaders"] and not is_aimed and found.startswith("raises"))


def test_partial_blocks_that_transformers_would_misread_are_not_written(loader, tmp_path):
    name, outcomes = loader
    save_tiny_model("llama", tmp_path / "original", intermediate_size=160)
    result = run_quantize(tmp_path / "original", tmp_path / "output", "--scheme", "fp8")
    assert name in result["loaders"]
    assert set(outcomes(tmp_path / "original", tmp_path / "output", "fp8")) == {"loads"}
    assert findings_of(result) == ["does-not-fit"]


def test_the_harness_notices_a_misreading(written, loader, tmp_path):
    """Granite's experts are kept, and this copy no longer says so."""
    _, outcomes = loader
    original, output, _ = written("granitemoe", "fp8")
    config = shutil.copytree(output, tmp_path / "copy") / "config.json"
    config.write_text(config.read_text().replace("moe.experts", "moe.other"))
    assert outcomes(original, config.parent, "fp8")[-1].startswith("misreads")
