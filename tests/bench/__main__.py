"""Runs benchmarks, and exits with 1 if any misses a target. Each is a bench_NAME.py here with a run()."""

import argparse
import importlib
import sys
import tempfile
from pathlib import Path

from bench.harness import Bench
from support.command_line import quantloupe

NAMES = sorted(path.stem.removeprefix("bench_") for path in Path(__file__).parent.glob("bench_*.py"))
# These take many minutes, or need another build.
ON_REQUEST = {"baseline", "gguf_kl", "gguf_writing", "kl", "large_layers"}

parser = argparse.ArgumentParser(prog="installer/bench.sh", description=__doc__)
parser.add_argument(
    "names",
    nargs="*",
    metavar="NAME",
    help=f"any of {', '.join(NAMES)}; the slowest run only if named",
)
parser.add_argument("--runs", type=int, default=5, help="the fewest runs of each job; the median counts")
parser.add_argument("--scratch", type=Path, help="where to make the input files, which take 5.5 GiB")
parser.add_argument("--baseline", type=Path, help="the build folder of another version, for `baseline`")
args = parser.parse_args()
if unknown := set(args.names) - set(NAMES):
    parser.error(f"there is no benchmark named {min(unknown)}")

cpu = quantloupe("hardware")["devices"][0]
print(f"{cpu['name']}, {cpu['features']['max_parallel_ops']} threads; medians of at least {args.runs} runs")
with tempfile.TemporaryDirectory(prefix="quantloupe-bench-", dir=args.scratch) as scratch:
    bench = Bench(Path(scratch), args.runs, args.baseline)
    for name in args.names or sorted(set(NAMES) - ON_REQUEST):
        module = importlib.import_module(f"bench.bench_{name}")
        print(f"\n{name}: {module.__doc__}")
        module.run(bench)
sys.exit(1 if bench.missed else 0)
