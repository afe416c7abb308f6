"""Checks the rules on which folder may use what, as docs/development.md describes them.

A rule is a function in RULES. It gets one source file, and yields a line number and a message for each fault.
"""

import argparse
import functools
import posixpath
import re
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

ROOT = Path(__file__).resolve().parent.parent
SOURCE_SUFFIXES = (".h", ".cpp", ".cuh", ".cu", ".in")

# A folder may include itself and the folders before it.
FOLDER_ORDER = (
    "core/include",
    "core/platform",
    "core/base",
    "core/hub",
    "core/formats",
    "core/results",
    "core/compute",
    "core/containers",
    "core/model",
    "core/layouts",
    "core/opening",
    "core/tokens",
    "core/importance",
    "core/scheduling",
    "core/analysis",
    "core/maps",
    "core/devices",
    "core/checks",
    "core/compare",
    "core/writing",
    "core/planning",
    "core/inference",
    "core/report",
    "core/jobs",
    "core/library",
    "gpu",
    "ui",
    "app",
)
TOP_FOLDERS = ("core", "gpu", "ui", "app")
PUBLIC_GPU_HEADERS = "gpu/include/"

# C++ and Qt name their headers without ".h". Any other <name.h> counts as the operating system's.
LIBRARY_HEADER = re.compile(
    r"(quantloupe|curl|fmt|hwy|openssl)/.*|cuda\w*\.h|H5\w*\.h"
    r"|(cpuid|hdf5|omp|pcre2|qcustomplot|utf8proc|zip|zlib)\.h"
)
SYSTEM_SOURCE = re.compile(r"core/platform/[^/]+/.+")
PUBLIC_FACE = re.compile(r"(core/(include|library)|gpu/include)/.*")
FILE_SYSTEM_HEADER = "core/platform/file_system.h"
SYSTEM_ACCESS = re.compile(r'\b((secure_)?getenv|_WIN32)\b|"/(proc|sys)/')
INCLUDE = re.compile(r'\s*#\s*include\s*([<"])([^>"]+)[>"]')

# Where tensors' and families' names may stand: the tables, and the demo, which makes a model.
NAME_TABLES = re.compile(r"core/model/.*|core/opening/demo\w*\.cpp")
# Where a format's own names of arrays, such as `weight_scale`, may be tested.
FORMAT_SOURCE = re.compile(r"core/(containers|layouts|writing/layouts)/.*")
WORD_LITERAL = re.compile(r'"([\w./*-]+)"')
TENSOR_WORD = re.compile(
    r"[a-z]_proj(?!_)|lm_head|embed_tokens|\bexperts\b(?!-)[./]|[./]experts\b|_exps|self_attn|layernorm|\bmlp\b|\bblk\b"
)
MODEL_KEY = re.compile(r"model_type|general\.architecture")
NAME = r"\b(info(\(\))?|tensor|weight|array|stored)(\.|->)name"
NAME_TEST = re.compile(
    rf"""{NAME}(\.(starts_with|ends_with|r?find)\(| [=!]= )"|(contains|isAmong)\([\w.>()-]*{NAME}, \{{?"|"""
    r"""\bkey\.(starts_with|ends_with)\("\.|leafName\([^;]*\) [=!]= \""""
)
LAYOUT_TEST = re.compile(
    r"""[lL]ayout((\.|->)name)?(\.(starts_with|ends_with|r?find)\(| [=!]= ")|"""
    r"""(contains|isAmong)\([\w.>()-]*[lL]ayout\b"""
)

Fault = tuple[int, str]


@dataclass(frozen=True)
class Include:
    line: int
    name: str
    path: str | None  # From the root, if the header is the project's own.


@dataclass(frozen=True)
class Source:
    path: str  # From the root.
    lines: list[str]
    includes: list[Include]

    def code_lines(self) -> Iterator[tuple[int, str]]:
        """Each line with its number, but for lines that are only a comment."""
        for number, line in enumerate(self.lines, 1):
            if not line.lstrip().startswith("//"):
                yield number, line


def folder_of(path: str) -> str:
    """The folder as FOLDER_ORDER would name it."""
    parts = PurePosixPath(path).parent.parts
    return "/".join(parts[: 2 if path.startswith("core/") else 1])


def check_folder_order(source: Source) -> Iterator[Fault]:
    folder = folder_of(source.path)
    if folder not in FOLDER_ORDER:
        yield 1, f"{folder} has no place in FOLDER_ORDER."
        return
    allowed = FOLDER_ORDER[: FOLDER_ORDER.index(folder) + 1]
    for include in source.includes:
        if include.path is None:
            continue
        used = folder_of(include.path)
        if used not in allowed:
            yield include.line, f"{folder} may not include {include.name}: {used} does not come before it."
        elif (folder, used) == ("ui", "gpu") and not include.path.startswith(PUBLIC_GPU_HEADERS):
            yield include.line, f"ui may not include {include.name}, which is internal to gpu."


def is_system_header(include: Include) -> bool:
    if include.path is not None:
        return SYSTEM_SOURCE.fullmatch(include.path) is not None
    is_c_header = include.name.endswith(".h") and not LIBRARY_HEADER.fullmatch(include.name)
    return is_c_header or include.name == "csignal"


def check_system_calls(source: Source) -> Iterator[Fault]:
    """Only the subfolders of core/platform, one for each family of systems, call the operating system."""
    if SYSTEM_SOURCE.fullmatch(source.path) or source.path == FILE_SYSTEM_HEADER:
        return
    advice = "belongs to the operating system; use it only in a subfolder of core/platform."
    for include in filter(is_system_header, source.includes):
        yield include.line, f"{include.name} {advice} A library's header goes into LIBRARY_HEADER."
    for number, line in source.code_lines():
        if found := SYSTEM_ACCESS.search(line):
            name = found[0].lstrip('"')
            yield number, f"{name} {advice}"
        if "std::filesystem" in line and not PUBLIC_FACE.fullmatch(source.path):
            yield number, f"std::filesystem falls short on Windows; use fs, from {FILE_SYSTEM_HEADER}."


@functools.cache
def family_names() -> frozenset[str]:
    table = (ROOT / "core/model/families.cpp").read_text(encoding="utf-8")
    lists = re.findall(r'\.(?:modelTypes|ggufArchitectures) =((?:\s*"[^"]*")+)', table)
    return frozenset(name for text in lists for name in re.findall(r"[\w-]+", text))


def check_model_names(source: Source) -> Iterator[Fault]:
    """Other code reads a tensor's TensorRole and Encoding, and the ModelDescription."""
    for number, line in source.code_lines():
        if LAYOUT_TEST.search(line):
            yield number, "A layout's name is tested as text; test its Encoding or Convention."
        if NAME_TABLES.fullmatch(source.path):
            continue
        for word in WORD_LITERAL.findall(line):
            names_layout = source.path == "core/layouts/encoding.cpp"
            if (
                TENSOR_WORD.search(word)
                or MODEL_KEY.fullmatch(word)
                or (word in family_names() and not names_layout)
            ):
                yield number, f'"{word}" is a name of tensors or families, which belongs in core/model.'
        if NAME_TEST.search(line) and not FORMAT_SOURCE.fullmatch(source.path):
            yield number, "A tensor's name is tested as text; test its TensorRole."


RULES: list[Callable[[Source], Iterator[Fault]]] = [check_folder_order, check_system_calls, check_model_names]


def project_path(root: Path, including: str, name: str, is_quoted: bool) -> str | None:
    """Where an included name lies in the project. None for the header of a library or of the system."""
    folders = [posixpath.dirname(including)] if is_quoted else []
    for folder in (*folders, "core/include", "gpu/include"):
        path = posixpath.normpath(posixpath.join(folder, name))
        if (root / path).is_file():
            return path
    return posixpath.normpath(name) if name.split("/")[0] in (*TOP_FOLDERS, "tests") else None


def read_source(root: Path, file: Path) -> Source:
    path = file.relative_to(root).as_posix()
    lines = file.read_text(encoding="utf-8").split("\n")
    includes = [
        Include(number, found[2], project_path(root, path, found[2], found[1] == '"'))
        for number, line in enumerate(lines, 1)
        if (found := INCLUDE.match(line))
    ]
    return Source(path, lines, includes)


def main() -> int:
    parser = argparse.ArgumentParser(description="Checks the rules on which folder may use what.")
    parser.add_argument(
        "files", nargs="*", type=Path, help="the files to check (default: all of the product)"
    )
    parser.add_argument("--root", type=Path, default=ROOT, help="the top of the source tree")
    arguments = parser.parse_args()
    root = arguments.root.resolve()
    chosen = {file.resolve() for file in arguments.files}
    files = [
        file
        for folder in TOP_FOLDERS
        for file in sorted((root / folder).rglob("*"))
        if file.suffix in SOURCE_SUFFIXES and (not chosen or file in chosen)
    ]
    faults = [
        f"{source.path}:{line}: {message}"
        for source in (read_source(root, file) for file in files)
        for rule in RULES
        for line, message in rule(source)
    ]
    for fault in faults:
        print(fault, file=sys.stderr)
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main())
