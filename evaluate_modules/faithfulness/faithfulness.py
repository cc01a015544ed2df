"""The `faithfulness` module of iaeval-captum. README.md describes it."""

# Inside `try`, or evaluate would tell users to install a name that is not ours on PyPI.
try:
    from iaeval_captum.modules.faithfulness import Faithfulness
except ModuleNotFoundError as error:
    raise ImportError(
        f"This module needs iaeval-captum ({error}). It is not on PyPI: install the wheel that "
        "is among the files of this module's Space."
    ) from error

__all__ = ["Faithfulness"]
