"""What a user of Windows expects, as far as Wine shows it. Its drive Z: is this machine's root."""

import fcntl
import os
import pty
import shutil
import signal
import struct
import subprocess
import termios
import time

import h5py
import numpy as np
import pytest

from support.command_line import quantloupe
from support.folders import digests_under
from support.hub import StandInHub

OTHER_SCRIPTS = "Модели 模型 é 🙂"


def on_drive(path):
    return "Z:" + str(path).replace("/", "\\")


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    folder = tmp_path_factory.mktemp("models") / "model"
    quantloupe("dequantize", "demo", "-o", folder)
    return folder


def slow_write(smol, output):
    return (
        "quantize",
        smol,
        "--scheme",
        "int4:group64:search",
        "--shard-size",
        "10MB",
        "-o",
        output,
        "--threads",
        1,
    )


def await_shards(output, process):
    work = output.with_name(output.name + ".quantloupe-partial")
    while len(list(work.glob("*/*.done"))) < 2:
        assert process.poll() is None
        time.sleep(0.01)


def start_on_console(words):
    """Returns the process, and the other end of its terminal."""
    ours, theirs = pty.openpty()
    fcntl.ioctl(theirs, termios.TIOCSWINSZ, struct.pack("4H", 50, 200, 0, 0))
    process = subprocess.Popen(
        ["setsid", "--ctty", "--wait", *words], stdin=theirs, stdout=theirs, stderr=theirs
    )
    os.close(theirs)
    return process, ours


def read_console(terminal):
    shown = b""
    try:
        while piece := os.read(terminal, 65536):
            shown += piece
    except OSError:  # The other end has closed.
        os.close(terminal)
    return shown.decode()


def test_long_paths_in_other_scripts(windows, model, tmp_path):
    deep = tmp_path.joinpath(*[f"{OTHER_SCRIPTS} folder number {level}" for level in range(12)])
    assert len(str(deep)) > 300
    shutil.copytree(model, deep / "in")
    report = deep / "отчёт.h5"
    windows.json("quantize", on_drive(deep / "in"), "--scheme", "fp8", "-o", on_drive(deep / "out") + "\\")
    windows.json("check", "\\\\?\\" + on_drive(deep / "out"), "--report", on_drive(report))
    assert windows.json("report", on_drive(report)) == quantloupe("report", report)
    quantloupe("quantize", model, "--scheme", "fp8", "-o", tmp_path / "expected")
    assert digests_under(deep / "out") == digests_under(tmp_path / "expected")


def test_each_way_to_type_a_path(windows, model):
    expected = quantloupe("inspect", model)["tensors"]
    for typed in (".\\model\\", "Z:model", "MODEL\\Model.SafeTensors", on_drive(model).lower()):
        assert windows.json("inspect", typed, cwd=model.parent)["tensors"] == expected, typed


def test_a_report_names_no_folder(windows, model, tmp_path):
    private = tmp_path / "Private Name"
    shutil.copytree(model, private / "model")
    (private / "model/other.safetensors").write_bytes(b"")
    windows.json("analyze", on_drive(private / "model"), "--report", on_drive(private / "a.md"))
    text = (private / "a.md").read_text()
    assert "quantloupe analyze model" in text
    assert "Private" not in text and "Z:" not in text


@pytest.mark.parametrize(
    "place", [shutil.copy, lambda blob, name: name.symlink_to(blob)], ids=["copies", "links"]
)
def test_the_hub_cache(windows, model, tmp_path, place):
    cached = tmp_path / OTHER_SCRIPTS / "hub/models--owner--name"
    for folder in ("refs", "snapshots/abc"):
        (cached / folder).mkdir(parents=True)
    (cached / "refs/main").write_text("abc")
    for file in model.iterdir():
        place(file, cached / "snapshots/abc" / file.name)
    found = windows.json("inspect", "owner/name", HF_HOME=on_drive(tmp_path / OTHER_SCRIPTS), HF_HUB_CACHE="")
    assert found["tensors"] == quantloupe("inspect", model)["tensors"]


def test_a_model_on_the_hub(windows, model, tmp_path):
    with StandInHub(tmp_path) as hub:
        hub.publish("owner/name", model)
        wine = {name: value for name, value in os.environ.items() if name.startswith(("WINE", "LC_"))}
        words = windows.words("quantize", "hf://owner/name", "--scheme", "fp8", "-o", tmp_path / "theirs")
        subprocess.run(words, env=hub.environment(**wine), check=True, timeout=600)
    quantloupe("quantize", model, "--scheme", "fp8", "-o", tmp_path / "ours")
    assert digests_under(tmp_path / "theirs") == digests_under(tmp_path / "ours")


def test_an_index_cannot_lead_out_of_its_folder(windows, model, tmp_path):
    for shard in ("..\\\\model.safetensors", "Z:model.safetensors"):
        (tmp_path / "model.safetensors.index.json").write_text(f'{{"weight_map": {{"a": "{shard}"}}}}')
        run = windows.run("inspect", tmp_path, cwd=model)
        assert run.returncode == 3 and "not name a file in its folder" in run.stderr, run.stderr


def test_hdf5_is_read_by_a_helper_process(windows, tmp_path):
    path = tmp_path / f"{OTHER_SCRIPTS}.h5"
    with h5py.File(path, "w") as file:
        file.create_dataset("a", data=np.arange(4096, dtype="f4").reshape(64, 64), compression="gzip")
    assert windows.json("analyze", path)["tensors"][0]["values"]["max"] == 4095
    path.write_bytes(path.read_bytes().replace(b"TREE", b"XXXX"))
    run = windows.run("inspect", path)
    assert run.returncode == 3 and OTHER_SCRIPTS in run.stderr and "damaged" in run.stderr


def test_a_killed_write_resumes_and_a_second_run_is_locked_out(windows, smol, tmp_path):
    words = slow_write(smol, tmp_path / "out")
    process = subprocess.Popen(windows.words(*words), stdout=subprocess.DEVNULL)
    await_shards(tmp_path / "out", process)
    process.send_signal(signal.SIGSTOP)
    second = windows.run(*words)
    process.kill()
    process.wait()
    assert second.returncode == 3 and "Another run is writing" in second.stderr
    assert not (tmp_path / "out").exists()

    assert windows.json(*words)["resumed_shards"] >= 2
    quantloupe(*slow_write(smol, tmp_path / "expected"))
    assert digests_under(tmp_path / "out") == digests_under(tmp_path / "expected")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["expected", "out"]


def test_parts_share_the_lock(windows, model, tmp_path):
    words = "quantize", model, "--scheme", "fp8", "--shard-size", "2MB", "-o"
    parts = [subprocess.Popen(windows.words(*words, tmp_path / "out", "--part", f"{n}/2")) for n in range(2)]
    assert [part.wait() for part in parts] == [0, 0]
    quantloupe(*words, tmp_path / "expected")
    assert digests_under(tmp_path / "out") == digests_under(tmp_path / "expected")


def test_ctrl_c_stops_a_write_and_keeps_its_shards(windows, smol, tmp_path):
    process, terminal = start_on_console(windows.words(*slow_write(smol, tmp_path / "out"), "--quiet"))
    await_shards(tmp_path / "out", process)
    os.write(terminal, b"\x03")
    shown = read_console(terminal)
    assert process.wait() == 0xC000013A & 0xFF, shown
    assert "Interrupted" in shown
    work = tmp_path / "out.quantloupe-partial"
    assert {file.stem for file in work.glob("*/*.data")} == {file.stem for file in work.glob("*/*.done")}


def test_a_console_gets_other_scripts_and_colour_and_a_pipe_gets_plain_lines(windows, model, tmp_path):
    shutil.copytree(model, tmp_path / "Модель é")
    process, terminal = start_on_console(windows.words("check", tmp_path / "Модель é"))
    shown = read_console(terminal)
    assert process.wait() == 0 and "Модель" in shown and "[32m" in shown, shown
    piped = subprocess.check_output(windows.words("check", tmp_path / "Модель é"))
    assert "Модель é".encode() in piped and b"\x1b" not in piped and b"\r" not in piped


def test_a_log_gets_a_complaint_when_it_is_made(windows):
    words = windows.words("check", "nothing", "demo")
    log = subprocess.run(words, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, encoding="utf-8").stdout
    assert log.index("There is no file or folder") < log.index("demo (synthetic)")


def test_replacing_keeps_the_users_files_and_never_the_input(windows, model, tmp_path):
    out = tmp_path / "out"
    windows.json("quantize", model, "--scheme", "fp8", "-o", out)
    (out / "notes.txt").write_text("mine")
    for name in ("Config.json", "Model.safetensors"):
        (out / name.lower()).rename(out / name)
    windows.json("quantize", model, "--scheme", "int8:channel", "-o", on_drive(out), "--force")
    quantloupe("quantize", model, "--scheme", "int8:channel", "-o", tmp_path / "expected")
    assert (out / "notes.txt").read_text() == "mine"
    (out / "notes.txt").unlink()
    assert digests_under(out) == digests_under(tmp_path / "expected")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["expected", "out"]

    run = windows.run("dequantize", out, "-o", on_drive(out).upper(), "--force")
    assert run.returncode == 3 and "never replaced" in run.stderr


def test_reports_of_a_batch_differ_in_more_than_case(windows, model, tmp_path):
    for name in ("a/Model", "b/model"):
        shutil.copytree(model, tmp_path / name)
    assert windows.run("check", "a\\Model", "b\\model", "--report", "{name}.md", cwd=tmp_path).returncode == 0
    assert sorted(path.name for path in tmp_path.glob("*.md")) == ["a-Model.md", "b-model.md"]


def test_a_name_that_windows_forbids_is_refused_before_the_work(windows, tmp_path):
    for name in ("run 12:30.md", "why?.md"):
        run = windows.run("analyze", "demo", "--report", name, cwd=tmp_path)
        assert run.returncode == 3 and f"Cannot write {name}" in run.stderr and not run.stdout, run
    assert not list(tmp_path.iterdir())


def test_the_window_tells_a_console_what_is_wrong(windows):
    process, terminal = start_on_console(windows.words("gui", "--bogus"))
    assert "bogus" in read_console(terminal)
    assert process.wait() == 2


def test_the_window_draws_itself_and_a_pdf(windows, tmp_path):
    picture, pdf = tmp_path / f"{OTHER_SCRIPTS}.png", tmp_path / f"{OTHER_SCRIPTS}.pdf"
    for words in (["gui", "demo", "--screenshot", on_drive(picture)], ["analyze", "demo", "--report", pdf]):
        subprocess.run(["xvfb-run", "--auto-servernum", *windows.words(*words)], check=True, timeout=600)
    assert struct.unpack(">II", picture.read_bytes()[16:24]) == (1440, 900)
    assert "demo (synthetic)" in subprocess.check_output(["pdftotext", pdf, "-"], text=True)
