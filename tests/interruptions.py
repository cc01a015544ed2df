"""Small whole runs, the ways in which they get cut short, and what they leave in a cache."""

import asyncio
import json
import multiprocessing
import os
import random
import resource
import signal
import struct
from contextlib import contextmanager
from itertools import count
from unittest.mock import patch

from small_models import WORDS, random_classifier, word_tokenizer
from transformers import GPT2Config, GPT2LMHeadModel

from iaeval_captum.models.loading import seeded
from iaeval_captum.runtime.cache import Shelf
from iaeval_captum.study import plan
from iaeval_captum.study.run import run_study
from iaeval_captum.text.parsers import Parser


@contextmanager
def full_disk(size):
    """No file can grow beyond `size` bytes."""
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


def start(function, *arguments):
    """Start a process, from one that has already imported the libraries."""
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["iaeval_captum.study.run", "sentence_transformers"])
    process = context.Process(target=function, args=arguments, daemon=True)
    process.start()
    return process


def dask_worker(address, folder):
    import distributed

    async def serve():
        options = {"nthreads": 1, "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
        async with distributed.Worker(address, local_directory=folder, **options) as worker:
            await worker.finished()

    os.chdir(folder)
    asyncio.run(serve())


def examples(number, seed):
    rng = random.Random(seed)
    texts = [" ".join(rng.choices(WORDS, k=rng.randint(3, 8))) for _ in range(number)]
    return texts, [place % 2 for place in range(number)]


def save_base(folder):
    random_classifier().bert.save_pretrained(folder)
    word_tokenizer().save_pretrained(folder)
    return str(folder)


def corrections(number):
    """Sources, and corrections of three or four edits."""
    sources = [f"{text} the a is was" for text in examples(number, 2)[0]]
    return sources, [f"very {text.replace(' a is was', ' not is')} ." for text in sources]


def save_language_model(folder, seed=0):
    sizes = {"n_embd": 32, "n_layer": 2, "n_head": 2, "vocab_size": 1100}
    with seeded(seed):
        model = GPT2LMHeadModel(GPT2Config(bos_token_id=2, eos_token_id=3, **sizes))
    model.save_pretrained(folder)
    word_tokenizer().save_pretrained(folder)
    return folder


class Chains(Parser):
    name = "chains"

    def identity(self):
        return self.name

    def parse(self, texts):
        return [tuple((word, -1) for word in text.split()) for text in texts]


def study(base, cache, out, **changes):
    """A study's figures. It uses every kind of cached work."""
    settings = {"language": "en", "seeds": 1, "test_size": 3, "pieces": 2, "epochs": 1}
    settings |= {"full_epochs": 1, "methods": ["gs"], "filter": False, "workers": 1, "subsets": 4}
    with patch.object(plan, "_PROBE_SECONDS", 1e-9):
        run_study(
            train=examples(40, 0),
            test=examples(6, 1),
            base=base,
            encoder=base,
            parser=Chains(),
            device="cpu",
            cache=cache,
            out=out,
            show_progress=False,
            **settings | changes,
        )
    return figures(out)


def figures(out):
    results = json.loads((out / "results.json").read_bytes())
    return {key: value for key, value in results.items() if key not in ("plan", "seconds")}


def killed_study(writes, *arguments):
    """Die by SIGKILL with so many writes finished, and the work of the next in flight."""
    counter = count()

    def dying(write):
        def wrapped(target, *args):
            if getattr(target, "_folder", True) and next(counter) == writes:
                os.kill(os.getpid(), signal.SIGKILL)
            return write(target, *args)

        return wrapped

    with patch.object(Shelf, "put", dying(Shelf.put)), patch("os.fsync", dying(os.fsync)):
        study(*arguments)


def stored(cache):
    """Each piece of work in a cache, as often as it was stored. A file that is whole is one."""
    pieces = []
    for file in written(cache):
        if file.suffix != ".log":
            pieces.append((file.parent.name, file.name))
            continue
        rest = file.read_bytes()
        while len(rest) >= 24:
            keys, size, _ = struct.unpack_from("<QQQ", rest)
            body, rest = rest[24 : 24 + size], rest[24 + size :]
            if len(body) == size:
                kind, shelf = file.parts[-3:-1]
                pieces += [(kind, shelf + body[16 * n : 16 * n + 16].hex()) for n in range(keys)]
    return sorted(pieces)


def written(cache):
    """When each file was last written. Checksums, and features' logits, only go with another."""
    files = (f for f in cache.rglob("[!.]*.*") if not f.name.endswith((".xxh3", ".logits.npy")))
    return {file: file.stat().st_mtime_ns for file in files}
