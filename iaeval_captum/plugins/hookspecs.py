"""The hooks that a plugin implements, under the entry-point group `iaeval_captum`.

Each hook calls `register(name, factory)` once for each thing that it offers. A factory is a class
or function, or its address as `"package.module:attribute"`, which is imported on first use. Its
keyword parameters are the options that users can set.
"""

from collections.abc import Callable
from typing import Any

import pluggy

GROUP = "iaeval_captum"

Factory = Callable[..., Any] | str
Register = Callable[[str, Factory], None]

hookspec = pluggy.HookspecMarker(GROUP)
hookimpl = pluggy.HookimplMarker(GROUP)


@hookspec
def register_gec_metrics(register: Register) -> None:
    """`factory(**options)` returns a metric object or a function (sources, hypotheses)."""


@hookspec
def register_edit_extractors(register: Register) -> None:
    """`factory(**options)` returns an edit extractor."""


@hookspec
def register_influence_methods(register: Register) -> None:
    """`factory(model, train_dataset, **options)` returns an object with Captum's `influence`."""


@hookspec
def register_tasks(register: Register) -> None:
    """`factory()` returns a `Task`, which is chosen for the models that it suits."""
