"""Files that PyTorch saves, against what PyTorch loads from them."""

import argparse
import subprocess
import zipfile

import numpy as np
import pytest
import torch
from huggingface_hub import hf_hub_download, save_torch_state_dict
from safetensors.torch import load_file

from support.command_line import BINARY, analyze, quantloupe

FORMS = {
    "zip": {},
    "protocol 4": {"pickle_protocol": 4},
    "protocol 5": {"pickle_protocol": 5},
    "legacy": {"_use_new_zipfile_serialization": False},
    "legacy, protocol 4": {"_use_new_zipfile_serialization": False, "pickle_protocol": 4},
}


def assert_decodes_as(checkpoint, expected, tmp_path):
    output = tmp_path / "decoded"
    quantloupe("dequantize", checkpoint, "--dtype", "f32", "--output", output)
    decoded = {}
    for file in output.glob("*.safetensors"):
        decoded |= load_file(file)
    assert decoded.keys() == expected.keys()
    for name, tensor in expected.items():
        assert torch.equal(decoded[name].float(), tensor.float()), name


def small_network():
    torch.manual_seed(0)
    layers = torch.nn.Conv2d(3, 4, 3), torch.nn.BatchNorm2d(4), torch.nn.Sequential(torch.nn.Linear(6, 5))
    return torch.nn.Sequential(*layers).eval()


@pytest.fixture(scope="module")
def weights():
    return load_file(hf_hub_download("sentence-transformers/all-MiniLM-L6-v2", "model.safetensors"))


@pytest.mark.parametrize("form", ["zip", "protocol 4", "legacy"])
def test_real_model(weights, form, tmp_path):
    path = tmp_path / "pytorch_model.bin"
    torch.save(weights, path, **FORMS[form])
    assert_decodes_as(path, torch.load(path, weights_only=False), tmp_path)


def test_shards_beside_training_arguments(weights, tmp_path):
    folder = tmp_path / "model"
    folder.mkdir()
    save_torch_state_dict(weights, folder, max_shard_size="20MB", safe_serialization=False)
    shards = list(folder.glob("*.bin"))
    assert len(shards) > 1
    torch.save(argparse.Namespace(rate=0.1), folder / "training_args.bin")
    assert_decodes_as(folder, {k: v for shard in shards for k, v in torch.load(shard).items()}, tmp_path)


@pytest.mark.parametrize("form", FORMS)
def test_views_types_and_other_objects(form, tmp_path):
    base = torch.randn(6, 8, 10, generator=torch.Generator().manual_seed(0))
    marked = base[1].clone()
    marked.note = "attributes make PyTorch save it another way"
    tensors = {
        "permuted": base.permute(2, 0, 1),
        "sliced": base[1:5:2, 3, ::3],
        "expanded": base[0, 0].expand(4, 10),
        "windows": base.flatten().unfold(0, 7, 2),
        "empty": base[:0],
        "parameter": torch.nn.Parameter(base[2]),
        "marked": marked,
    }
    dtypes = [torch.float64, torch.float16, torch.bfloat16, torch.int8, torch.int16, torch.int64, torch.bool]
    dtypes += [torch.float8_e4m3fn, torch.float8_e5m2, torch.float8_e4m3fnuz, torch.uint16]
    tensors |= {str(dtype): (base[0] * 9).abs().to(dtype).T[1:] for dtype in dtypes}
    others = [np.arange(9000), np.float32(1), {1, 2}, frozenset("a"), b"\xff", bytearray(3), 2**70, range(3)]
    others += [argparse.Namespace(size=base.shape, device=base.device, dtype=base.dtype), others]
    torch.save({"others": others, "state": tensors}, tmp_path / "last.ckpt", **FORMS[form])
    assert_decodes_as(tmp_path / "last.ckpt", {f"state.{k}": v for k, v in tensors.items()}, tmp_path)


@pytest.mark.parametrize("form", FORMS)
def test_whole_module(form, tmp_path):
    torch.save(small_network(), tmp_path / "net.pth", **FORMS[form])
    assert_decodes_as(tmp_path / "net.pth", small_network().state_dict(), tmp_path)


def test_archive_packed_again_with_compression(weights, tmp_path):
    some = {name: tensor for name, tensor in weights.items() if ".layer.0." in name}
    torch.save(some, tmp_path / "stored.pt")
    with (
        zipfile.ZipFile(tmp_path / "stored.pt") as stored,
        zipfile.ZipFile(tmp_path / "packed.pt", "w", zipfile.ZIP_DEFLATED, compresslevel=1) as packed,
    ):
        for name in stored.namelist():
            packed.writestr(name, stored.read(name))
    assert_decodes_as(tmp_path / "packed.pt", some, tmp_path)


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_unread_kinds_are_named(tmp_path):
    dense = torch.eye(4)
    kinds = {
        "quantized": torch.quantize_per_tensor(dense, 0.1, 0, torch.qint8),
        "sparse": dense.to_sparse(),
        "meta": dense.to("meta"),
        "negated": dense.cfloat().conj().imag,
    }
    torch.save({"dense": dense, **kinds}, tmp_path / "kinds.pt")
    messages = {s["name"]: s["reason"] for s in analyze(tmp_path / "kinds.pt", ["int8:channel"])["skipped"]}
    assert messages.keys() == kinds.keys()
    assert all(kind in message for kind, message in messages.items())


def test_file_without_tensors(tmp_path):
    torch.save(argparse.Namespace(rate=0.1), tmp_path / "training_args.bin")
    run = subprocess.run([BINARY, "inspect", tmp_path / "training_args.bin"], capture_output=True, text=True)
    assert run.returncode != 0
    assert "holds no tensors" in run.stderr


@pytest.mark.parametrize("form", FORMS)
def test_nothing_in_a_pickle_is_run(form, tmp_path):
    marker = tmp_path / "marker"

    class CreatesFile:
        def __reduce__(self):
            return open, (str(marker), "w")

    torch.save({"hook": CreatesFile(), "w": torch.eye(3)}, tmp_path / "model.pt", **FORMS[form])
    assert_decodes_as(tmp_path / "model.pt", {"w": torch.eye(3)}, tmp_path)
    assert not marker.exists()
    torch.load(tmp_path / "model.pt", weights_only=False)["hook"].close()
    assert marker.exists(), "the file would not have shown anything"
