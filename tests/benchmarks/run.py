"""Times each job beside its alternative, and checks that the two agree.

    python tests/benchmarks/run.py [JOB ...] [--device cuda] [--random]

Run it on an idle machine. `--random` builds models of real size and downloads nothing.
"""

import argparse

import all_layers
import fine_tunes
import interfaces
import precision
import queries
import refits
import scale
import shapley
from harness import Bench
from transformers.utils import logging

JOBS = {
    "fine-tunes": fine_tunes.run,
    "queries": queries.run,
    "tracin": all_layers.tracin,
    "kernel": all_layers.kernel,
    "index": all_layers.index,
    "refit": refits.run,
    "perplexity": shapley.perplexity,
    "encoders": shapley.encoders,
    "bf16": precision.run,
    "interfaces": interfaces.run,
    "mnli-size": scale.mnli_size,
    "ten-times": scale.ten_times,
    "workers": scale.workers,
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("jobs", nargs="*", help=f"by default all of: {', '.join(JOBS)}")
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--random", action="store_true")
    options = parser.parse_args()
    chosen = [JOBS[name] for name in options.jobs or JOBS]
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    bench = Bench(options.device, options.random)
    print(bench.heading())
    for job in chosen:
        job(bench)
