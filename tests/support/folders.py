import hashlib
from pathlib import Path


def digests_under(path: Path):
    """The SHA-256 of each file in a folder and its subfolders, by name; or of a single file."""
    files = [path] if path.is_file() else [file for file in path.rglob("*") if file.is_file()]
    assert files, f"{path} holds nothing."
    return {
        file.relative_to(path).as_posix(): hashlib.sha256(file.read_bytes()).hexdigest() for file in files
    }
