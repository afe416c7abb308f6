"""The ways in which each tiny family is written."""

import json
import re
import subprocess

from support.command_line import BINARY

SCHEMES = ["fp8", "e4m3:channel", "int8:channel", "int4:group128", "nvfp4"]
# These are written from a model whose head is not tied.
UNTIED_CASES = ["head", "embedding"]
CASES = [*SCHEMES, "mixed", "kept", "fp8-kept", *UNTIED_CASES]


def run_quantize(original, output, *options):
    """The JSON document, or the message of a refusal."""
    command = [BINARY, "quantize", original, "-o", output, "--json", "--threads", "1", *options]
    run = subprocess.run(command, capture_output=True, text=True, timeout=600)
    assert run.returncode in (0, 2), run.stderr
    if run.returncode == 2:
        assert not output.exists()
        return run.stderr
    return json.loads(run.stdout)


def options_of(case, original, output, target):
    """None where the family has nothing that the case is about."""
    if case in SCHEMES:
        return ["--scheme", case]
    preview = run_quantize(original, output, "--scheme", "int8:channel", "--dry-run")
    if isinstance(preview, str):
        return ["--scheme", "int8:channel"]
    if case in UNTIED_CASES:
        reason = {"head": "the head", "embedding": "an embedding"}[case]
        names = [kept["name"] for kept in preview["skipped"] if kept["reason"] == reason]
        names = [
            name for name in names if case == "head" or re.search(r"(tokens|wte|_in|word_embeddings)\.", name)
        ]
        return ["--scheme", "int4:group128", "--rule", f"{names[0]}=int8:channel"] if names else None
    dense = [tensor["name"] for tensor in preview["tensors"] if ".experts." not in tensor["name"]]
    first_layer = [name for name in dense if re.match(r"\D*0\.", name)]
    if case.endswith("kept"):
        return [
            "--scheme",
            "int4:group128" if case == "kept" else "fp8",
            *(f"--rule={name}=keep" for name in first_layer),
        ]
    plan = output.with_suffix(".json")
    tensors = [
        {"name": name, "scheme": "int8:channel" if name in first_layer else "int4:group128"} for name in dense
    ]
    plan.write_text(json.dumps({"target": target, "tensors": tensors}))
    has_experts = len(dense) < len(preview["tensors"])
    return ["--plan", plan, *(["--rule", "*.experts.*=int4:group128"] if has_experts else [])]


def write_case(case, original, output, target=None):
    options = options_of(case, original, output, target)
    if options is None:
        return None
    return run_quantize(original, output, *options, *(["--target", target] if target else []))
