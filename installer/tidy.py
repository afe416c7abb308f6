"""Runs clang-tidy on one concatenated translation unit for each CMake target, and remembers what passed.

Nearly all of clang-tidy's time goes to library headers, which this way are read once and not once a file.
It needs a configured build folder, and nothing built.
"""

import argparse
import hashlib
import json
import os
import re
import shlex
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
CONFIG = ROOT / ".clang-tidy"
CLANG_TIDY = "clang-tidy-19"
MOC_INCLUDE = re.compile(r'#include "(\w+\.moc|moc_\w+\.cpp)"')

# No build for this machine compiles these sources.
WINDOWS_FOLDER = ROOT / "core/platform/windows"
WINDOWS_TARGET = "x86_64-w64-mingw32"
WINDOWS_FLAGS = [
    "-std=c++20",
    "-D_WIN32_WINNT=0x0A00",
    f"-I{ROOT}",
    f"-I{ROOT}/core/include",
    "-idirafter",
    "/usr/include",
]

# The core is too large for one unit: it would keep one processor busy long after the others are done.
CORE_UNITS = {
    **dict.fromkeys(("platform", "base", "formats", "containers", "model", "layouts", "compute"), "reading"),
    **dict.fromkeys(("checks", "compare"), "checking"),
    **dict.fromkeys(("writing", "planning", "report"), "writing"),
}


@dataclass
class Unit:
    target: str
    compiler: str
    flags: list[str]
    sources: list[Path]


def parsing_flags(arguments: list[str]) -> list[str]:
    """Leaves out warnings, outputs, and the precompiled header, which is in the compiler's own format."""
    flags = []
    words = iter(arguments)
    for word in words:
        if word in ("-isystem", "-iquote", "-idirafter"):
            flags += [word, next(words)]
        elif word.startswith(("-D", "-U", "-I", "-std=", "-m", "-fopenmp", "-fPI", "-isystem")):
            flags.append(word)
    return flags


def sources_of(compiled: Path) -> list[Path]:
    """The file itself, or those that it includes if it is one of CMake's own unity files."""
    if compiled.parent.name != "Unity":
        return [compiled.resolve()]
    return [Path(name).resolve() for name in re.findall(r'#include "(.+)"', compiled.read_text())]


def find_units(build: Path, files: list[Path]) -> list[Unit]:
    wanted = {file.with_suffix(".cpp") for file in files}
    groups: dict[tuple[str, ...], list[Path]] = defaultdict(list)
    for entry in json.loads((build / "compile_commands.json").read_text()):
        sources = [source for source in sources_of(Path(entry["file"])) if source in wanted]
        if not sources:
            continue
        compiler, *arguments = shlex.split(entry["command"])
        target = re.findall(r"CMakeFiles/([^/]+)\.dir/", entry["command"])[-1]
        # Highway includes such a file again for each instruction set, so it cannot share a unit.
        if "HWY_TARGET_INCLUDE" in sources[0].read_text():
            target += f"-{sources[0].stem}"
        elif target == "quantloupe_core":
            target += f"-{CORE_UNITS.get(sources[0].relative_to(ROOT).parts[1], 'rest')}"
        groups[target, compiler, *parsing_flags(arguments)].extend(sources)
    units = [Unit(key[0], key[1], list(key[2:]), sorted(sources)) for key, sources in groups.items()]
    if sources := sorted(file for file in wanted if file.parent == WINDOWS_FOLDER and file.exists()):
        units.append(Unit("windows", f"{WINDOWS_TARGET}-g++-posix", WINDOWS_FLAGS, sources))
    return sorted(units, key=lambda unit: -sum(source.stat().st_size for source in unit.sources))


def write_unit(unit: Unit, folder: Path) -> Path:
    """Empty files stand in for moc's output, which is not ours to check."""
    for source in unit.sources:
        for name in MOC_INCLUDE.findall(source.read_text()):
            (folder / name).touch()
    path = folder / "unit.cpp"
    path.write_text("".join(f'#include "{source}" // NOLINT\n' for source in unit.sources))
    return path


def fingerprint(*parts: bytes) -> str:
    """The same in any checkout."""
    return hashlib.sha256(b"\0".join(parts).replace(bytes(ROOT), b"")).hexdigest()


def check(unit: Unit, reported: str, cache: Path) -> bool:
    start = time.monotonic()
    with tempfile.TemporaryDirectory() as folder:
        path = write_unit(unit, Path(folder))
        flags = [f"-I{folder}", *unit.flags, "-w"]
        # Comments and macro definitions are kept, because both can change the verdict.
        text = subprocess.run([unit.compiler, *flags, "-E", "-C", "-P", "-dD", path], capture_output=True)
        version = subprocess.check_output([CLANG_TIDY, "--version"])
        stamp = cache / fingerprint(text.stdout, version, CONFIG.read_bytes(), reported.encode())
        if text.returncode == 0 and stamp.exists():
            print(f"  {unit.target} ({len(unit.sources)}): unchanged", flush=True)
            return True
        options = ["--quiet", f"--config-file={CONFIG}", f"--header-filter={reported}"]
        if unit.compiler.startswith(WINDOWS_TARGET):
            flags.append(f"--target={WINDOWS_TARGET}")
        run = subprocess.run([CLANG_TIDY, *options, path, "--", *flags], capture_output=True, text=True)
    passed = run.returncode == 0
    if passed:
        stamp.touch()
    verdict = "clean" if passed else f"FAILED\n{run.stdout or run.stderr}"
    print(f"  {unit.target} ({len(unit.sources)}, {time.monotonic() - start:.0f} s): {verdict}", flush=True)
    return passed


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, required=True)
    parser.add_argument("--cache", type=Path, required=True)
    parser.add_argument("files", type=Path, nargs="+", help="a header is checked through the .cpp beside it")
    args = parser.parse_args()
    files = [file.resolve() for file in args.files]
    args.cache.mkdir(parents=True, exist_ok=True)
    # Configuring again picks up the sources that were added since the last time.
    subprocess.run(["cmake", args.build], check=True, stdout=subprocess.DEVNULL)
    # Naming folders and not files keeps other units' passes valid when a file is added.
    folders = sorted({re.escape(str(file.parent.relative_to(ROOT))) for file in files})
    reported = f"/({'|'.join(folders)})/[^/]*$"
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        passes = list(pool.map(lambda unit: check(unit, reported, args.cache), find_units(args.build, files)))
    return 0 if all(passes) else 1


if __name__ == "__main__":
    sys.exit(main())
