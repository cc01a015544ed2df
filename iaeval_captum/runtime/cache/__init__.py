"""Finished work, kept on disk under a hash of all that determines it."""

from iaeval_captum.runtime.cache.folder import Cache, CacheLike, software
from iaeval_captum.runtime.cache.seals import checksum, is_intact, sealing
from iaeval_captum.runtime.cache.shelf import Shelf, key_of

__all__ = ["Cache", "CacheLike", "Shelf", "checksum", "is_intact", "key_of", "sealing", "software"]
