"""The `evaluate` modules. The scripts in `evaluate_modules/` only import them."""

from pkgutil import resolve_name
from typing import Any

from iaeval_captum.errors import InputError

NAMES = ("sufficiency", "completeness", "stability", "plausibility", "edit_shapley", "faithfulness")
NAMESPACE = "iaeval"


def checked_name(name: str) -> str:
    short = str(name).removeprefix(f"{NAMESPACE}/")
    if short not in NAMES:
        raise InputError(f"There is no module {name!r}. There are: {', '.join(NAMES)}.")
    return short


def load(name: str, config_name: str | None = None, **options: Any) -> Any:
    """The packaged `evaluate` module of this name. It never touches the network.

    Args:
        name: `faithfulness`, `sufficiency`, `completeness`, `stability`, `plausibility` or
            `edit_shapley`.
        config_name: `"scores"` makes a requirement take influence scores with their texts.
        options: Defaults for `compute`'s options, and `evaluate.load`'s `num_process`,
            `process_id`, `experiment_id` and `cache_dir`.
    """
    short = checked_name(name)
    module = resolve_name(f"{__name__}.{short}:{short.title().replace('_', '')}")
    return module(config_name, **options)
