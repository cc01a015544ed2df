"""The options that name a classifier and its training data, for `explain` and `audit`."""

from pathlib import Path
from typing import Annotated

from iaeval_captum.cli.common import DATA, option

_MODEL, _TUNING = "Model", "Fine-tuning, if there is no --model"

Train = Annotated[
    Path | None, option(DATA, "A TSV, CSV, JSONL or Parquet file.", default="the sample corpus")
]
Model = Annotated[str | None, option(_MODEL, "Your classifier, fine-tuned on --train.")]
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
