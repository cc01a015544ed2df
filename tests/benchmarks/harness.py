"""Timing, models and texts for the benchmarks."""

import os
import platform
import re
import tempfile
import time
from functools import cache, cached_property
from pathlib import Path

import torch
import transformers
from transformers import AutoConfig, AutoTokenizer, BertTokenizer

import iaeval_captum

TINY = "google/bert_uncased_L-2_H-128_A-2"
MINILM = "sentence-transformers/all-MiniLM-L6-v2"
DISTILROBERTA = "distilbert/distilroberta-base"
DISTILBERT = "distilbert/distilbert-base-uncased"
SENTIMENT = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"
ROBERTA = "FacebookAI/roberta-base"
BERT = "google-bert/bert-base-cased"
GPT2 = "openai-community/gpt2"

_ROBERTA = {"model_type": "roberta", "vocab_size": 50265, "max_position_embeddings": 514}
_BERT = {"model_type": "bert"}
#: The same shapes, for random weights where nothing can be downloaded.
SHAPES = {
    TINY: _BERT
    | {"hidden_size": 128, "intermediate_size": 512, "num_hidden_layers": 2}
    | {"num_attention_heads": 2},
    MINILM: _BERT | {"hidden_size": 384, "intermediate_size": 1536, "num_hidden_layers": 6},
    DISTILROBERTA: _ROBERTA | {"num_hidden_layers": 6},
    DISTILBERT: {"model_type": "distilbert"},
    SENTIMENT: {"model_type": "distilbert"},
    ROBERTA: _ROBERTA,
    BERT: _BERT | {"vocab_size": 28996},
    GPT2: {"model_type": "gpt2"},
}
SAMPLE = Path(iaeval_captum.__file__).parent / "sample"


def _lines(path):
    return [line.strip() for line in path.read_text(encoding="utf-8").splitlines()]


class Bench:
    """What every benchmark is given. Without `IAEVAL_DATA`, texts are the package's samples."""

    def __init__(self, device, random):
        self.device, self.random = torch.device(device), random
        self.on_gpu = self.device.type == "cuda"
        self.data = Path(os.environ["IAEVAL_DATA"]) if os.environ.get("IAEVAL_DATA") else None
        self._scratch = tempfile.TemporaryDirectory()
        self.scratch, self.rows = Path(self._scratch.name), []

    def heading(self):
        """The hardware, and the head of the table whose `rows` the jobs add."""
        cpu = f"{torch.get_num_threads()} {platform.machine()} threads"
        hardware = torch.cuda.get_device_name(self.device) if self.on_gpu else cpu
        return (
            f"{hardware}, torch {torch.__version__}, {self.peak / 1e9:,.0f} GFLOPS in float32:\n\n"
            "| Job | Theirs, s | Ours, s | Ratio | Difference | |\n|---|---|---|---|---|---|"
        )

    def timed(self, work):
        """The seconds that `work` takes, and its result."""
        start = time.perf_counter()
        result = work()
        if self.on_gpu:
            torch.cuda.synchronize()
        return time.perf_counter() - start, result

    @cached_property
    def peak(self):
        """The best rate of a large float32 matrix product, in operations a second."""
        size = 8192 if self.on_gpu else 2048
        matrix = torch.randn(size, size, device=self.device)
        return 2 * size**3 / min(self.timed(lambda: matrix @ matrix)[0] for _ in range(8))

    def report(self, job, theirs, ours, difference=None, tolerance=0, note=""):
        """Two methods that are not meant to give the same scores have no `difference`."""
        agreement = "" if difference is None else f"{difference:.0e}"
        cells = job, f"{theirs:.3g}", f"{ours:.3g}", f"{theirs / ours:.1f}x", agreement, note
        self.rows.append(f"| {' | '.join(cells)} |")
        print(self.rows[-1], flush=True)
        assert (difference or 0) <= tolerance, f"{job}: the results differ by {difference}"

    def reviews(self, split="train"):
        """SST-2's texts and labels, in file order."""
        name = {"train": "train.tsv", "test": "dev.tsv" if self.data else "test.tsv"}[split]
        rows = [
            line.split("\t")
            for line in _lines((self.data / "sst2" if self.data else SAMPLE) / name)[1:]
        ]
        rows *= 1 if self.data else 16
        return [text for text, _ in rows], [int(label in ("1", "positive")) for _, label in rows]

    def corrections(self):
        """JFLEG's sources and one system's corrections, in file order."""
        if self.data:
            return _lines(self.data / "jfleg/dev.src"), _lines(self.data / "jfleg/outputs/t5.txt")
        return _lines(SAMPLE / "gec/source.txt"), _lines(SAMPLE / "gec/rewriter.txt")

    def folder(self, name, kind="AutoModelForSequenceClassification", seed=0, to=None, **config):
        """A local copy of a model, with any new head, that both sides load."""
        folder = self.scratch / (to or re.sub(r"\W", "_", f"{name}{kind}{seed}{config}"))
        if not folder.exists():
            torch.manual_seed(seed)
            loader = getattr(transformers, kind)
            if self.random:
                tokenizer = _word_tokenizer(self, SHAPES[name]["model_type"] == "bert")
                model = loader.from_config(
                    AutoConfig.for_model(**SHAPES[name], **config, pad_token_id=0)
                )
            else:
                tokenizer = AutoTokenizer.from_pretrained(name)
                model = loader.from_pretrained(name, **config)
            model.save_pretrained(folder)
            tokenizer.save_pretrained(folder)
        return folder


@cache
def _word_tokenizer(bench, segments):
    sources, corrections = bench.corrections()
    text = " ".join([*bench.reviews()[0], *sources, *corrections]).lower()
    words = [
        "[PAD]",
        "[UNK]",
        "[CLS]",
        "[SEP]",
        "[MASK]",
        *sorted(set(re.findall(r"\w+|\S", text))),
    ]
    names = ["input_ids", "attention_mask", *["token_type_ids"] * segments]
    return BertTokenizer(vocab={word: i for i, word in enumerate(words)}, model_input_names=names)
