"""The data's classes, put in the order of a given model's."""

from collections.abc import Sequence

from iaeval_captum.data.cells import is_whole, label_key, listed
from iaeval_captum.errors import InputError


def match_model(
    classes: list[str], model_classes: Sequence[str], *, given: bool, declared: bool
) -> tuple[list[str], list[str], str]:
    """The data's label and the name to show for each of the model's classes, and a note.

    The order of `classes` has a meaning if the user has `given` it or a ClassLabel `declared` it.
    """
    model = [str(name) for name in model_classes]
    keys, model_keys = list(map(label_key, classes)), list(map(label_key, model))
    unnamed = model_keys == [f"label_{number}" for number in range(len(model))]
    both = f"The labels are {listed(classes)}, and the model's classes are {listed(model)}."

    if given:
        if len(keys) != len(model):
            raise InputError(f"--labels must give one label for each class of the model. {both}")
        if any(key != own and key in model_keys for key, own in zip(keys, model_keys, strict=True)):
            raise InputError(f"--labels puts a class at another place than the model does. {both}")
        how = "as --labels gives them"
    elif set(keys) <= set(model_keys) and len(set(model_keys)) == len(model):
        spelling = dict(zip(keys, classes, strict=True))
        classes = [spelling.get(key, name) for key, name in zip(model_keys, model, strict=True)]
        how = "by name"
    elif keys == [str(n) for n in range(len(model))] and not any(map(is_whole, model_keys)):
        how = "by number (if the model numbers them otherwise, give --labels)"
    elif declared and unnamed and len(keys) == len(model):
        how = "in the dataset's order (if the model numbers them otherwise, give --labels)"
    else:
        raise InputError(
            f"Cannot tell which label is which class of the model. {both} "
            "Give --labels with the data's label for each of the model's classes, in their order."
        )
    pairs = ", ".join(f"{label} = {name}" for label, name in zip(classes, model, strict=True))
    numbered = all(is_whole(label_key(label)) for label in classes)
    names = model if numbered and not unnamed else classes
    return classes, names, f"Labels were matched to the model's classes {how}: {pairs}."
