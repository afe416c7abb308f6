"""HDF5, Keras and NumPy files decode as h5py and NumPy read them."""

import subprocess
import zipfile

import h5py
import ml_dtypes
import numpy as np
import pytest
from huggingface_hub import hf_hub_download
from safetensors.numpy import load_file

from expectations import assert_none, check_scheme
from support.command_line import BINARY, analyze, quantloupe


@pytest.fixture(scope="module")
def model():
    weights = load_file(hf_hub_download("sentence-transformers/all-MiniLM-L6-v2", "model.safetensors"))
    # The first layer and the largest tensor keep this quick.
    return {name: value for name, value in weights.items() if ".layer." not in name or ".layer.0." in name}


def normal(*shape):
    return np.random.default_rng(len(shape)).standard_normal(shape, np.float32)


def assert_decodes(path, expected):
    out = path.parent / "out"
    quantloupe("dequantize", path, "--dtype", "f32", "--output", out)
    found = load_file(out / "model.safetensors")
    assert found.keys() == expected.keys()
    for name, value in expected.items():
        assert found[name].shape == value.shape, name
        assert np.array_equal(found[name].astype(np.float32), value.astype(np.float32)), name


def assert_decodes_as_h5py(path):
    expected = {}

    def read(name, item):
        if isinstance(item, h5py.Dataset):
            expected[name] = np.asarray(item[()])

    with h5py.File(path) as file:
        file.visititems(read)
    assert_decodes(path, expected)


@pytest.mark.parametrize(
    "options",
    [{}, {"chunks": True}, {"compression": 1}, {"compression": 1, "shuffle": True, "fletcher32": True}],
    ids=["contiguous", "chunked", "gzip", "all-filters"],
)
def test_a_model_from_h5py(model, tmp_path, options):
    with h5py.File(tmp_path / "m.h5", "w") as file:
        for name, value in model.items():
            file.create_dataset(name.replace(".", "/"), data=value, **options)
    assert_decodes_as_h5py(tmp_path / "m.h5")


@pytest.mark.parametrize("version", ["earliest", "v110"])
@pytest.mark.parametrize("user_block", [0, 4096])
def test_every_way_to_store_a_dataset(tmp_path, version, user_block):
    value = normal(5, 33, 71)
    with h5py.File(tmp_path / "m.h5", "w", libver=(version, "v110"), userblock_size=user_block) as file:
        for dtype in ["<f2", ">f2", ">f4", ">f8", "i1", ">i2", "<u4", ">i8", "?"]:
            file[f"whole/{dtype}"] = abs(value * 9).astype(dtype)
            file.create_dataset(
                f"chunked/{dtype}",
                data=file[f"whole/{dtype}"],
                chunks=(3, 7, 11),
                shuffle=True,
                fletcher32=True,
            )
        file.create_dataset("one-chunk", data=value, chunks=value.shape, compression="gzip")
        file.create_dataset("grows", data=value, chunks=(2, 64, 8), maxshape=(5, None, 71), compression=1)
        file.create_dataset("grows-twice", data=value, chunks=(1, 4, 80), maxshape=(5, None, None))
        file.create_dataset("sparse", (40, 40), ">f4", chunks=(16, 16), fillvalue=1.5)[20:, :10] = 7
        file.create_dataset("unwritten", (4, 4), "f4", fillvalue=2)
        file["scalar"], file["empty"] = np.float32(3), np.zeros((0, 4), "f4")
        compact = h5py.h5p.create(h5py.h5p.DATASET_CREATE)
        compact.set_layout(h5py.h5d.COMPACT)
        file.create_dataset("compact", data=value[0].astype(">f4"), dcpl=compact)
    assert_decodes_as_h5py(tmp_path / "m.h5")


@pytest.mark.parametrize("compression", [zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED])
def test_a_keras_archive_has_outputs_as_rows(tmp_path, compression):
    weights = {
        "layers/dense/vars/0": normal(48, 20).astype(ml_dtypes.bfloat16),
        "layers/conv2d/vars/0": normal(3, 3, 8, 20),
        "layers/depthwise_conv2d/vars/0": normal(3, 3, 20, 1),
        "layers/multi_head_attention/query_dense/vars/0": normal(48, 4, 5),
        "layers/multi_head_attention/output_dense/vars/0": normal(4, 6, 20),
        "layers/embedding/vars/0": normal(20, 48),
    }
    with h5py.File(tmp_path / "model.weights.h5", "w") as file:
        for name, value in weights.items():
            file[name] = value
        file["layers/dense/vars/0"].attrs["dtype"] = "bfloat16"
    with zipfile.ZipFile(tmp_path / "m.keras", "w", compression) as archive:
        archive.writestr("config.json", "{}")
        archive.write(tmp_path / "model.weights.h5", "model.weights.h5")
    assert_decodes(tmp_path / "m.keras", weights)

    views = {
        name: value if "embedding" in name else value.astype(np.float32).reshape(-1, 20).T.copy()
        for name, value in weights.items()
    }
    assert_none(check_scheme([analyze(tmp_path / "m.keras", ["int8:channel"])], views, "int8:channel"))


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
def test_a_model_from_numpy(model, tmp_path, save):
    others = {"fortran": np.asfortranarray(normal(4, 5, 6).astype(">f2")), "вес": normal(2, 3)}
    save(tmp_path / "m.npz", **model, **others, labels=np.array(["a"]), config=np.array({"a": 1}))
    with np.load(tmp_path / "m.npz") as file:
        assert_decodes(tmp_path / "m.npz", {name: file[name] for name in model | others})


@pytest.mark.parametrize("version", [(1, 0), (2, 0), (3, 0)])
def test_each_npy_version(tmp_path, version):
    with (tmp_path / "w.npy").open("wb") as file:
        np.lib.format.write_array(file, normal(7, 9), version)
    assert_decodes(tmp_path / "w.npy", {"w": np.load(tmp_path / "w.npy")})


@pytest.mark.parametrize("dtype", [ml_dtypes.bfloat16, ml_dtypes.float8_e4m3fn, ml_dtypes.float8_e5m2])
def test_a_type_that_numpy_lost_is_not_guessed(tmp_path, dtype):
    np.savez(tmp_path / "m.npz", w=normal(2, 2).astype(dtype))
    run = subprocess.run([BINARY, "inspect", tmp_path / "m.npz"], capture_output=True, text=True, timeout=60)
    assert run.returncode != 0
    assert "bfloat16 or float8" in run.stderr
