"""Plants one fault at a time in an empty source tree, and expects installer/check_structure.py to name it."""

import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

CHECKER = Path(__file__).resolve().parents[2] / "installer/check_structure.py"
HEADERS = ("core/include/quantloupe/error.h", "gpu/include/quantloupe/gpu.h", "core/report/report.h")

# The file, its one line, and what the message says.
FAULTS = (
    ("core/base/a.cpp", '#include "core/formats/codec.h"', "core/formats does not come before"),
    ("core/base/a.cpp", '#include "../report/report.h"', "core/report does not come before"),
    ("core/platform/posix/a.cpp", '#include "core/base/error.h"', "core/base does not come before"),
    ("core/library/a.cpp", "#include <quantloupe/gpu.h>", "gpu does not come before"),
    ("core/jobs/a.h", '#include "ui/main_window.h"', "ui does not come before"),
    ("ui/a.cpp", '#include "app/cli/job.h"', "app does not come before"),
    ("ui/a.cpp", '#include "gpu/queue.h"', "internal to gpu"),
    ("core/engine/a.cpp", "", "core/engine has no place"),
    ("core/a.cpp", "", "core has no place"),
    ("app/cli/a.cpp", "#include <unistd.h>", "unistd.h belongs to the operating system"),
    ("gpu/a.cu", "#  include <sys/mman.h>", "sys/mman.h belongs"),
    ("ui/a.cpp", "#ifdef _WIN32", "_WIN32 belongs to the operating system"),
    ("ui/a.cpp", "std::filesystem::remove_all(folder);", "use fs, from"),
    ("ui/a.cpp", "#include <csignal>", "csignal belongs"),
    ("core/platform/a.h", "#include <windows.h>", "windows.h belongs"),
    ("core/base/a.cpp", '#include "core/platform/posix/last_error.h"', "last_error.h belongs"),
    ("core/opening/a.cpp", 'auto* home = std::getenv("HOME");', "getenv belongs"),
    ("core/compute/a.cpp", 'std::ifstream("/proc/cpuinfo");', "/proc/ belongs"),
    ("core/checks/a.cpp", 'if (contains(module, "q_proj"))', '"q_proj" is a name of tensors'),
    ("core/layouts/a.cpp", 'return type == "gpt2";', '"gpt2" is a name of tensors or families'),
    ("ui/a.cpp", 'configString(config, "model_type")', "belongs in core/model"),
    ("core/writing/a.cpp", 'info.name.ends_with("bias")', "test its TensorRole"),
    ("core/compare/a.cpp", 'info.layout == "awq"', "test its Encoding"),
    ("core/layouts/a.cpp", 'info.layout.starts_with("ct-")', "test its Encoding"),
)
SOUND = {
    "core/platform/posix/a.cpp": '#include <quantloupe/error.h>\n#include <unistd.h>\ngetenv("HOME");',
    "core/report/a.cpp": '#include "core/base/text.h"\n#include "report.h"\n#include <zlib.h>\n// getenv',
    "ui/a.cpp": "#include <quantloupe/gpu.h>\n#include <QWidget>",
    "core/model/a.cpp": 'name.ends_with("q_proj")',
    "core/layouts/a.cpp": 'array.name.ends_with("_scale")',
    "app/a.cpp": '#include "ui/main_window.h"',
    "tests/a.cpp": "#include <unistd.h>",
}


def check(files: dict[str, str]) -> subprocess.CompletedProcess[str]:
    with tempfile.TemporaryDirectory() as root:
        for name, text in (dict.fromkeys(HEADERS, "") | files).items():
            path = Path(root, name)
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text)
        return subprocess.run([sys.executable, CHECKER, "--root", root], capture_output=True, text=True)


class StructureLintTest(unittest.TestCase):
    def test_names_each_fault(self) -> None:
        for name, text, message in FAULTS:
            with self.subTest(name=name, text=text):
                outcome = check({name: text})
                self.assertEqual(outcome.returncode, 1)
                self.assertIn(f"{name}:1: ", outcome.stderr)
                self.assertIn(message, outcome.stderr)

    def test_accepts_a_sound_tree(self) -> None:
        outcome = check(SOUND)
        self.assertEqual((outcome.returncode, outcome.stderr), (0, ""))


if __name__ == "__main__":
    unittest.main()
