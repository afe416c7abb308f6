"""The llm-compressor recipe, read by PyYAML and applied by compressed-tensors, as llm-compressor does."""

import numpy as np
import torch
import yaml
from compressed_tensors.quantization import QuantizationConfig
from compressed_tensors.utils import match_named_modules

from support.command_line import quantloupe
from support.tensor_files import DTYPES, save

WEIGHTS = {
    "int3:group32:asym:search": {"num_bits": 3, "group_size": 32, "symmetric": False, "observer": "mse"},
    "nvfp4": {"num_bits": 4, "type": "float", "strategy": "tensor_group", "scale_dtype": torch.float8_e4m3fn},
    "e4m3:block16x16": {"num_bits": 8, "type": "float", "block_structure": [16, 16]},
    "int8:channel": {"num_bits": 8, "type": "int", "strategy": "channel", "symmetric": True},
}
LEAVES = ["o_proj", 'a: "b" #c', "re:(x|y)*\\", "層\U0001f600\u2028\x7f", "Linear"]


def test_groups_match_the_planned_modules_and_no_others(tmp_path):
    random = np.random.default_rng(0)
    model = torch.nn.Module()
    model.layers = torch.nn.ModuleList(
        torch.nn.ModuleDict({leaf: torch.nn.Linear(64, 32, bias=False) for leaf in LEAVES}) for _ in range(12)
    )
    names = list(model.state_dict())
    path = save(
        tmp_path / "m.safetensors",
        {name: random.standard_t(3, (32, 64)).astype(DTYPES["BF16"]) for name in names},
    )
    seen = set()
    for schemes, bits in [
        (list(WEIGHTS)[:2], 4.3),
        (["e4m3:block16x16"], 10),
        (["nvfp4", "int8:channel"], 6),
    ]:
        recipe = tmp_path / f"{bits}.yaml"
        plan = quantloupe("plan", path, "--bits", bits, "--scheme", ",".join(schemes), "--recipe", recipe)
        modifier = yaml.safe_load(recipe.read_bytes())["quant_stage"]["quant_modifiers"]["GPTQModifier"]
        config = QuantizationConfig.model_validate(modifier)
        applied = [
            (f"{module}.weight", group.weights)
            for group in config.config_groups.values()
            for module, _ in match_named_modules(model, group.targets, config.ignore)
        ]
        planned = {tensor["name"]: tensor["scheme"] for tensor in plan["tensors"]}
        assert sorted(name for name, _ in applied) == sorted(
            name for name in names if planned[name] != "keep"
        )
        for name, weights in applied:
            expected = WEIGHTS[planned[name]]
            assert {key: getattr(weights, key) for key in expected} == expected
        seen |= set(planned.values())
    assert seen == {*WEIGHTS, "keep"}
