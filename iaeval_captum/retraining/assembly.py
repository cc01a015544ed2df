"""The one place that puts a model, its tokenizer, its base and its data together."""

from collections.abc import Sequence
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
from torch import nn

from iaeval_captum import plugins
from iaeval_captum.data import Records, read_records
from iaeval_captum.data.records import GENERATED, texts_of
from iaeval_captum.errors import InputError
from iaeval_captum.models.loading import (
    load_model,
    load_tokenizer,
    longest_input,
    name_of,
    pick_device,
)
from iaeval_captum.models.mismatch import check_training_data, gives_log_odds
from iaeval_captum.models.readable import check_tokens
from iaeval_captum.models.tasks import Record, Task, task_of
from iaeval_captum.models.tasks.sequences import Reranking, text_of
from iaeval_captum.models.trained import (
    TrainedModel,
    Where,
    by_index,
    class_names,
    encoded,
    example_size,
    reads_texts,
)
from iaeval_captum.retraining.base_model import described
from iaeval_captum.retraining.pretrained import PretrainedModel, TrainingOptions, default_base
from iaeval_captum.retraining.provenance import training_of
from iaeval_captum.retraining.trainer_folder import trainer_recipe
from iaeval_captum.text.language import guess_language

_DEFAULTS = TrainingOptions()


@dataclass(frozen=True)
class Models:
    """The user's model, the pretrained one that fine-tunes start from, or both.

    `notes` are sentences to show. `cut` counts the `train` and `test` examples over the limit.
    """

    given: TrainedModel | None
    pretrained: PretrainedModel | None
    notes: list[str]
    cut: dict[str, int]

    def trained(self, seed: int, show: bool) -> TrainedModel:
        """The user's model, or else one that is fine-tuned now or found in the cache."""
        return self.given or self.start.fine_tune(seed, show)

    @property
    def start(self) -> PretrainedModel:
        """`pretrained`, for callers that asked `assemble` for it."""
        if self.pretrained is None:
            raise InputError("--model needs --base, the pretrained model it was fine-tuned from.")
        return self.pretrained


def user_model(model: Any, device: Any) -> Any:
    """From a name, a folder or an adapter's folder. A model object stays where it is."""
    if isinstance(model, str | PathLike):
        source, model = model, load_model(model).to(pick_device(device))
        model.name_or_path = str(source)  # a PEFT model would go by its base's name
    if model is not None and not (isinstance(model, nn.Module) and hasattr(model, "config")):
        raise InputError(
            "model must be the name or folder of a fine-tuned Hugging Face model, or the model "
            f"itself, not a {type(model).__name__}."
        )
    return model


def read_training(
    source: Any, model: Any = None, base: Any = None, task: Any = None, **reading: Any
) -> tuple[Records, Task]:
    """The training data and its task: `task`, or that of `model`, or one that suits the data.

    `model` is what `user_model` returned, and `reading` has the options of `read_records`.
    """
    if model is not None or task is not None:
        task = task_of(model, task)
        has_names = model is not None and task.data not in (*GENERATED, "record")
        names = class_names(model) if has_names else None
        return read_records(source, task.data, names=names, **reading), task
    records = read_records(source, None, **reading)
    task = task_for(records.kind, base)
    if task.data != records.kind:
        records = read_records(source, task.data, **reading)
    return records, task


def task_for(kind: str, base: Any = None) -> Task:
    """The task for a kind of data. If it is text to write, `base` decides which of the two."""
    if kind in GENERATED and base is not None:
        config = getattr(base, "config", None) or described(base)
        kind = "translation" if config.is_encoder_decoder else "completion"
    return next(task for task in map(plugins.task, plugins.names("task")) if task.data == kind)


def assemble(
    train: Sequence[Record],
    classes: Sequence[str] = (),
    *,
    model: Any = None,
    base: Any = None,
    tokenizer: Any = None,
    task: Any = None,
    test: Sequence[Record] = (),
    needs_base: bool = False,
    needs_recipe: bool = False,
    options: TrainingOptions = _DEFAULTS,
    where: Where = by_index,
    test_where: Where = by_index,
) -> Models:
    """Load what a command needs, and refuse parts that do not belong together.

    Args:
        classes: The data's label for each class number.
        task: By default that of `model`, or with no model, classification.
        needs_base: Something will be fine-tuned from the base.
        needs_recipe: The full model will be trained again, so its recipe must be known.
        where, test_where: What messages call each record.
    """
    model = user_model(model, options.device)
    notes: list[str] = []
    given = pretrained = None
    if model is None:
        task = task_of(None, task or "classification")
        base = _usual_base(task, train, options.language) if base is None else base
        pretrained = PretrainedModel(base, tokenizer, train, classes, task, options)
    else:
        task = task_of(model, task)
        if base is not None or needs_base or needs_recipe:
            base = _base_for(model, base)
        tokenizer = _tokenizer_for(model, base, notes) if tokenizer is None else tokenizer
        recipe = _recipe(model, len(train), options, retrains=base is not None)
        limit = min(longest_input(model), tokenizer.model_max_length)
        length = options.max_length or (recipe or {}).get("max_length") or limit
        known = {"task": task, "classes": classes, "recipe": recipe, "cache": options.cache}
        given = TrainedModel(model, tokenizer, length, train, **known)
        if base is not None:
            pretrained = PretrainedModel(base, tokenizer, train, classes, task, options, given)
            if needs_recipe:
                notes.append(_recipe_note(given.name, pretrained.full_recipe))
    if pretrained and pretrained.was_classifier and (needs_base or needs_recipe or not given):
        notes.append(
            f"The base, {pretrained.name}, is already a fine-tuned classifier. Its body may know "
            "the task, which flatters all evidence."
        )
    reader: Any = given or pretrained
    cut = {"train": _count_cut(reader, train, where), "test": _count_cut(reader, test, test_where)}
    for name, records in (("train", train), ("test", test)):
        if cut[name]:
            notes.append(
                f"{cut[name]:,} of {len(records):,} {'training' if name == 'train' else name} "
                f"examples are cut to the limit of {reader.max_length} tokens."
            )
    if given is not None:
        if reads_texts(task):
            check_tokens(model, given.tokens(train[:200]), where)
        check_training_data(given, classes)
        notes += _other_size(given)
        if gives_log_odds(given):
            given.task = (pretrained or given).task = Reranking()
            notes.append(f"{given.name} gives the labels' log-odds, so its task is reranking.")
    return Models(given, pretrained, notes, cut)


def _usual_base(task: Task, train: Sequence[Record], language: str | None) -> str:
    if task.data in (*GENERATED, "record"):
        raise InputError(f"Give the {task.name} model as --model, or one to fine-tune as --base.")
    return default_base(language or guess_language([texts_of(dict(record)) for record in train]))


def _adapter_config(model: Any) -> Any:
    """That of the adapter in use, if the model has one."""
    configs = getattr(model, "peft_config", None) or {}
    active = getattr(model, "active_adapter", None)
    return configs[active] if active in configs else next(iter(configs.values()), None)


def _base_for(model: Any, base: Any) -> Any:
    """`base`, or else the one that the model's adapter or its record of training names."""
    adapter = _adapter_config(model)
    if base is None:
        recorded = (training_of(model) or {}).get("base")
        base = recorded or (adapter and adapter.base_model_name_or_path)
    if not isinstance(base, nn.Module) and not base:
        raise InputError(
            "--model needs --base, the pretrained model that it was fine-tuned from. Retraining "
            "starts from there."
        )
    # A model that was trained in this process still goes by its base's name.
    source = Path(name_of(model))
    is_source = isinstance(base, str | PathLike) and Path(base).resolve() == source.resolve()
    if base is model or (is_source and _is_saved_as(model, base)):
        raise InputError(
            "--base must be the pretrained model, not --model itself, which already knows the "
            "answers that the evidence is meant to teach."
        )
    return base


def _is_saved_as(model: Any, source: Any) -> bool:
    """Whether `source` holds the very weights of `model`."""
    try:
        saved = load_model(source).state_dict()
    except InputError:
        return False
    own = model.state_dict()
    return saved.keys() == own.keys() and all(own[k].to(w).equal(w) for k, w in saved.items())


def _tokenizer_for(model: Any, base: Any, notes: list[str]) -> Any:
    """The model's own or, as Trainer's checkpoints often have none, that of its base."""
    try:
        return load_tokenizer(model)
    except InputError:
        if base is None or len(tokenizer := load_tokenizer(base)) > model.config.vocab_size:
            raise
    notes.append(f"{name_of(model)} holds no tokenizer, so that of {name_of(base)} is used.")
    return tokenizer


def _recipe(model: Any, size: int, options: TrainingOptions, retrains: bool) -> Any:
    """The recipe that is recorded with the user's model, with any parts that the user states."""
    recipe = (training_of(model) or {}).get("options")
    adapter = _adapter_config(model)
    if recipe is None and retrains and (adapter is None or adapter.peft_type == "LORA"):
        recipe = trainer_recipe(name_of(model), size)
        if recipe and not _is_saved_as(model, name_of(model)):
            recipe = None  # it was trained further since it left that folder
        if recipe is None and len(options.stated) == 3:
            recipe = {"schedule": "linear", "precision": options.precision}
        if recipe is not None:
            recipe |= {"new_head": False} | ({} if adapter is None else {"lora": adapter})
    return recipe and recipe | options.stated


def _other_size(given: TrainedModel) -> list[str]:
    """A note if the model records another number of examples. Most must be ones that it saw."""
    size = len(given.train)
    seen = (training_of(given.model) or {}).get("examples", size)
    sizes = f"{given.name} was trained on {seen:,} examples, and --train has {size:,}."
    if size > 2 * seen:
        raise InputError(f"{sizes} Give the data that it was fine-tuned on.")
    return [] if seen == size else [sizes]


def _recipe_note(name: str, recipe: dict[str, Any]) -> str:
    return (
        f"{name} is trained again for {recipe['epochs']} epochs, in batches of "
        f"{recipe['batch_size']}, at a learning rate of {recipe['learning_rate']:g} "
        f"({recipe['schedule']} schedule){', with LoRA' if recipe.get('lora') else ''}."
    )


def _count_cut(reader: TrainedModel, records: Sequence[Record], where: Where) -> int:
    """How many records get longer if the limit does. A record that cannot be read is refused."""
    task, limit = reader.task, reader.max_length

    def sizes(records: Sequence[Record], limit: int) -> np.ndarray:
        parts = encoded(task, reader.tokenizer, records, limit, where)
        return np.array([example_size(example) for part in parts for example in part])

    if reads_texts(task):  # a token is a byte or more, so most texts need not be tokenised
        records = [r for r in records if len("".join(text_of(r)).encode()) + 8 > limit]
    elif task.data == "completion":
        records = list(map(_answered, records))
    own = sizes(records, limit)
    full = np.flatnonzero(own >= limit)
    return int((sizes([records[row] for row in full.tolist()], limit + 1) > own[full]).sum())


def _answered(record: Record) -> Record:
    """A chat that the model is to continue, with a word in place of its answer."""
    if record.get("messages", [{"role": "assistant"}])[-1]["role"] == "assistant":
        return record
    return {"messages": [*record["messages"], {"role": "assistant", "content": "Yes"}]}
