"""A study small enough to run in a few seconds, on real models."""

from pathlib import Path

from small_models import BERT_TINY

import iaeval_captum
from iaeval_captum.study import plan

# A run then times only one sample of each stage.
plan._PROBE_SECONDS = 1e-9

SAMPLE = Path(iaeval_captum.__file__).parent / "sample"

QUICK = {
    "base": BERT_TINY,
    "encoder": BERT_TINY,
    "parser": SAMPLE / "parses.conllu",
    "language": "en",
    "workers": 1,
    "seeds": 1,
    "test_size": 4,
    "pieces": 2,
    "subsets": 4,
    "epochs": 2,
    "full_epochs": 3,
    "show_progress": False,
}


def sample(name, count):
    """The first texts and labels of a file of the sample corpus."""
    lines = (SAMPLE / f"{name}.tsv").read_text(encoding="utf-8").splitlines()[1 : count + 1]
    texts, labels = zip(*(line.split("\t") for line in lines), strict=True)
    return list(texts), [int(label == "positive") for label in labels]
