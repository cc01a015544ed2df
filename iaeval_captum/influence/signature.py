"""These names are in `batches`."""

from iaeval_captum.influence.batches import LABEL_KEYS, Signature

__all__ = ["LABEL_KEYS", "Signature"]
