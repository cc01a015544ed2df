"""Find the edits between a source and its correction."""

from iaeval_captum.gec.extractors.base import MAX_LENGTH, Extractor, checked, stripped_pairs

__all__ = ["MAX_LENGTH", "Extractor", "checked", "stripped_pairs"]
