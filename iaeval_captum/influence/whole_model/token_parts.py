"""An example's short gradient vector, split among its tokens."""

from dataclasses import replace
from typing import Any

import numpy as np
import torch

from iaeval_captum.influence.whole_model.examples import Examples
from iaeval_captum.influence.whole_model.index import Sketched, Sketcher
from iaeval_captum.models.tasks import IGNORED


def token_parts(sketcher: Sketcher, example: Examples) -> Sketched:
    """Vectors, (tokens, dimension), that sum to the example's, with its own size and value.

    A token's part is the gradient at its position. What has no position, such as the gradient of a
    classifier's head, is shared equally.
    """
    (item,) = example.items
    inputs = item["input_ids"].size
    config: Any = sketcher.passes.model.config
    outputs = item["labels"].size if config.is_encoder_decoder else 0
    if is_lengthened := inputs == outputs:  # the two sides are told apart by their lengths
        fills = {"labels": IGNORED, "decoder_input_ids": 0}
        longer = {key: np.append(item[key], fill) for key, fill in fills.items() if key in item}
        example = replace(example, items=[item | longer])
    (batch,) = sketcher.passes.batches(example, sketcher.function)
    like = batch.factors[0].columns
    vectors = like.new_zeros(inputs + outputs + is_lengthened, sketcher.sketch.dimension)
    places = {outputs + is_lengthened: slice(inputs, None), inputs: slice(inputs)}
    shared = torch.zeros_like(vectors[0])
    for count in {part.columns.shape[1] for part in batch.factors}:
        alike = [part for part in batch.factors if part.columns.shape[1] == count]
        if count in places:
            vectors[places[count]] += sketcher.sketch([part.by_token() for part in alike])
        else:
            shared += sketcher.sketch(alike)[0]
    vectors = vectors[: inputs + outputs] + shared / (inputs + outputs)
    return Sketched(vectors, batch.sizes.to(like), batch.values.to(like))
