"""`check_tokens` is in `inference`."""

from iaeval_captum.models.inference import check_tokens as check_tokens
