"""The options that name a model and its training data, for `explain` and `audit`."""

from pathlib import Path
from typing import Annotated

from iaeval_captum.cli.common import DATA, option

_MODEL, _TUNING = "Model", "Fine-tuning: with no --model, or to retrain one"

Train = Annotated[
    Path | None, option(DATA, "The training data's file.", default="the sample corpus")
]
Model = Annotated[str | None, option(_MODEL, "Your model or adapter, fine-tuned on --train.")]
Task = Annotated[
    str | None,
    option(_MODEL, "One that `iaeval plugins` lists.", default="--model's or the data's"),
]
MaxLength = Annotated[
    int | None, option(_MODEL, "Tokens read of each example.", default="--model's limit, or 128")
]
Device = Annotated[
    str | None, option(_MODEL, "Such as cpu or cuda:1.", default="a GPU if there is one")
]
BaseModel = Annotated[
    str | None, option(_TUNING, "The pretrained model.", default="BERT-tiny for English")
]
Language = Annotated[
    str | None, option(_TUNING, "Sets the default --base.", default="en or zh, detected")
]
Seed = Annotated[int | None, option(_TUNING, "Of the fine-tune.", default="0")]
Epochs = Annotated[
    int | None, option(_TUNING, "Passes over the data.", default="3, more on small data")
]
LearningRate = Annotated[float | None, option(_TUNING, "At its peak.", default="2e-5 at width 768")]
BatchSize = Annotated[int | None, option(_TUNING, "Examples in a step.", default="32")]
