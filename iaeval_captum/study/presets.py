"""The paper's datasets and protocol, and the corpus that ships with the package."""

from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

from iaeval_captum.data import Records, read_hub_records, read_records
from iaeval_captum.errors import InputError
from iaeval_captum.models.tasks import Task, task_of
from iaeval_captum.models.trained import class_names
from iaeval_captum.retraining.assembly import read_training, task_for
from iaeval_captum.study.sizes import Sizes

_SAMPLE = Path(__file__).parents[1] / "sample"


@dataclass(frozen=True)
class Preset:
    """Where a dataset is, as files or as `read_hub`'s arguments, and the settings that suit it.

    `training` has further settings, for a run that trains the full model itself.
    """

    title: str
    settings: dict[str, Any] = field(default_factory=dict)
    hub: dict[str, Any] | None = None
    files: tuple[Path, Path] | None = None
    training: dict[str, Any] = field(default_factory=dict)


PRESETS = {
    "sample": Preset(
        "the sample reviews (model-written)",
        {"language": "en", "parser": _SAMPLE / "parses.conllu", "seeds": 1}
        | {"test_size": 30, "subsets": 20, "pieces": 4},
        files=(_SAMPLE / "train.tsv", _SAMPLE / "test.tsv"),
        training={"train_size": 600, "full_epochs": 6},
    ),
    "sst2": Preset("SST-2", {"language": "en"}, {"name": "nyu-mll/glue", "config": "sst2"}),
    "mnli": Preset(
        "MNLI",
        {"language": "en"},
        {"name": "nyu-mll/glue", "config": "mnli", "test_split": "validation_matched"},
    ),
    "chnsenticorp": Preset(
        "ChnSentiCorp", {"language": "zh", "max_length": 256}, {"name": "lansinuote/ChnSentiCorp"}
    ),
    # Its authors release it on application, so it comes from the user's files.
    "lcqmc": Preset("LCQMC", {"language": "zh"}),
}

#: By language, the paper's base model and its encoder where that differs from the default.
PAPER_MODELS = {
    "en": ("FacebookAI/roberta-base", None),
    "zh": ("hfl/chinese-roberta-wwm-ext", "shibing624/text2vec-base-chinese"),
}

#: As explicit settings, these are met in full or refused.
PAPER_PROTOCOL = {"seeds": 5, "test_size": 100, **asdict(Sizes())}


def choose_preset(dataset: str | None, train: Any, test: Any) -> Preset:
    """What `dataset` names, with the user's own `train` and `test` in place of its data."""
    if (train is None) != (test is None):
        raise InputError("Give both --train and --test.")
    preset = PRESETS.get((dataset or "").lower().replace("-", ""))
    if train is not None:
        if dataset and (preset is None or preset.files):
            raise InputError("Give either --dataset, or --train and --test.")
        return replace(preset or Preset(""), hub=None, files=(train, test))
    if dataset is None:
        return PRESETS["sample"]
    if preset is None:
        if Path(dataset).is_file():
            raise InputError(f"{dataset} is a file. Give files as --train and --test.")
        name, _, config = dataset.partition(":")
        return Preset(dataset, hub={"name": name, "config": config or None})
    if preset.hub is None and preset.files is None:
        raise InputError(f"{preset.title} is not public. Give your copy as --train and --test.")
    return preset


def read_preset(
    preset: Preset, model: Any, base: Any, task: Any, splits: dict[str, str | None], **reading: Any
) -> tuple[Task, Records, Records]:
    """The task, as `read_training` finds it, with the training and the test data."""
    named = {key: split for key, split in splits.items() if split is not None}
    if preset.files is not None:
        if named:
            raise InputError("--train-split and --test-split are for Hub datasets, not files.")
        train, task = read_training(preset.files[0], model, base, task, **reading)
        test = read_records(preset.files[1], train.kind, like=train, labelled=True, name="test")
        return task, train, test
    task = None if model is None and task is None else task_of(model, task)
    names = class_names(model) if model is not None and task.target_key != "completion" else None
    options = (preset.hub or {}) | named | reading
    train, test = read_hub_records(kind=task and task.data, names=names, **options)
    return task or task_for(train.kind, base), train, test
