"""Datasets on the Hugging Face Hub, or in a folder laid out like one."""

from collections.abc import Sequence

from iaeval_captum.data.cells import BLANK, listed
from iaeval_captum.data.corpus import Corpus, join
from iaeval_captum.data.examples import Examples, read_examples
from iaeval_captum.errors import InputError, loading

TEST_SPLITS = ("validation", "validation_matched", "dev", "test")


def read_hub(
    name: str,
    *,
    config: str | None = None,
    train_split: str = "train",
    test_split: str | None = None,
    text_columns: Sequence[str] | None = None,
    label_column: str | None = None,
    labels: Sequence[str] | None = None,
    model_classes: Sequence[str] | None = None,
) -> Corpus:
    """Read two splits of a dataset, as `read_corpus` does. No code of the dataset's is run.

    Without `test_split`, the first of `TEST_SPLITS` that exists and has labels is used.
    """
    from datasets import load_dataset

    title = f"{name}/{config}" if config else name
    with loading(f"the dataset {title!r}"):
        splits = load_dataset(name, config)

    def read(split: str) -> Examples:
        if split not in splits:
            raise InputError(f"{title} has no split {split!r}. It has {listed(map(str, splits))}.")
        return read_examples(splits[split], f"{title}[{split}]", text_columns, label_column)

    train = read(train_split)
    if test_split is not None:
        return join(train, read(test_split), labels, model_classes)
    for split in TEST_SPLITS:
        if split in splits and split != train_split:
            test = read(split)
            if set(test.spellings) - BLANK - {"-1"}:
                return join(train, test, labels, model_classes)
    raise InputError(
        f"{title} has no labelled split among {listed(TEST_SPLITS)} to test on. "
        f"It has {listed(map(str, splits))}; choose one with --test-split."
    )
