"""Tasks: one small class for each kind of model, chosen from the model itself."""

from typing import Any

import torch

from iaeval_captum import plugins
from iaeval_captum.errors import InputError
from iaeval_captum.models.tasks.base import IGNORED, Example, Record, Task

__all__ = ["IGNORED", "Example", "Record", "Task", "find_task", "task_of"]


def find_task(model: Any) -> Task | None:
    """The registered task that suits a model, or a saved model's configuration.

    A plugin's task goes before a built-in one.
    """
    model = getattr(model, "module", model)  # DataParallel
    model = model.get_base_model() if hasattr(model, "get_base_model") else model  # PEFT
    if hasattr(model, "architectures"):
        config, classes = model, model.architectures or []
    else:
        config, classes = getattr(model, "config", None), [c.__name__ for c in type(model).mro()]
    if not hasattr(config, "is_encoder_decoder"):
        return None
    tasks = (plugins.task(name) for name in reversed(plugins.names("task")))
    return next((task for task in tasks if any(task.suits(c, config) for c in classes)), None)


def task_of(model: Any, task: Task | type[Task] | str | None = None) -> Task:
    """`task`, which may be a registered name, or else the model's own."""
    if isinstance(task, str):
        name, options = plugins.parse_spec(task)
        return plugins.task(name, **options)
    task = task() if isinstance(task, type) and issubclass(task, Task) else task
    if task is not None and not isinstance(task, Task):
        raise InputError(f"task must be a Task or a task's name, not a {type(task).__name__}.")
    if (found := task or find_task(model)) is None:
        kind = (getattr(model, "architectures", None) or [type(model).__name__])[0]
        raise InputError(
            f"A {kind} has no known task. There are: {', '.join(plugins.names('task'))}. Give a "
            "model with the head of one of these, or write a Task for it."
        )
    return found


def wrapped_task(model: Any) -> Task | None:
    """A wrapper that returns a Hugging Face model's logits has that model's loss.

    This is that model's task, where its loss is not cross-entropy.
    """
    task = find_task(next((part for part in model.modules() if hasattr(part, "config")), None))
    return task if task and task.data in ("labels", "number") else None


def task_by_labels(model: Any, task: Task | None, label: Any) -> Task | None:
    """Where a classifier names no kind of problem, transformers goes by an example's `label`."""
    is_unstated = getattr(getattr(model, "config", None), "problem_type", "") is None
    if is_unstated and task and task.data == "class" and label is not None:
        label = torch.as_tensor(label)
        if label.is_floating_point() and label.numel() > 1:
            return plugins.task("multi-label")
    return task
