"""Labelled texts, read from files, datasets and lists."""

from iaeval_captum.data.corpus import Corpus, Split, read_corpus
from iaeval_captum.data.hub import read_hub
from iaeval_captum.data.summary import Summary, summarise

__all__ = ["Corpus", "Split", "Summary", "read_corpus", "read_hub", "summarise"]
