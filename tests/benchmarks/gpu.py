"""Runs the GPU tests and benchmarks with no download, and writes docs/gpu.md.

python tests/benchmarks/gpu.py
"""

import subprocess
import sys
import time
from pathlib import Path

import all_layers
import fine_tunes
import queries
import shapley
from harness import Bench
from transformers.utils import logging

ROOT = Path(__file__).parents[2]
PAGE, MARK = ROOT / "docs/gpu.md", "## Measured\n"

if __name__ == "__main__":
    start = time.perf_counter()
    command = [sys.executable, "-m", "pytest", "-q", "-m", "gpu"]
    tests = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=False)
    print(tests.stdout[-4000:], flush=True)
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    bench = Bench("cuda", random=True)
    heading = bench.heading()
    print(heading)
    for job in fine_tunes.run, queries.run, all_layers.kernel, shapley.perplexity:
        job(bench)
    tests.check_returncode()
    passed = tests.stdout.splitlines()[-1].split(",")[0]
    summary = f"Of the tests, {passed}. The command took {time.perf_counter() - start:.0f} s."
    before = PAGE.read_text(encoding="utf-8").partition(MARK)[0]
    lines = before + MARK, heading, *bench.rows, "", summary, ""
    PAGE.write_text("\n".join(lines), encoding="utf-8")
