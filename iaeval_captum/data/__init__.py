"""Examples for every task, read from files, datasets and lists."""

from iaeval_captum.data.corpus import Corpus, read_corpus, read_hub, read_hub_records
from iaeval_captum.data.reader import guess_kind, read_records
from iaeval_captum.data.records import KINDS, Records, Split
from iaeval_captum.data.summary import Summary, summarise

__all__ = [
    "KINDS",
    "Corpus",
    "Records",
    "Split",
    "Summary",
    "guess_kind",
    "read_corpus",
    "read_hub",
    "read_hub_records",
    "read_records",
    "summarise",
]
