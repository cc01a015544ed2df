"""A small task, and classifiers that can learn it."""

from types import SimpleNamespace

import numpy as np
import pytest
from small_models import WORDS, random_classifier, word_tokenizer

from iaeval_captum import Retrainer

DROPOUTS = {
    "distilbert": ["dropout", "attention_dropout", "seq_classif_dropout"],
    "gpt2": ["resid_pdrop", "embd_pdrop", "attn_pdrop"],
    "albert": ["hidden_dropout_prob", "attention_probs_dropout_prob", "classifier_dropout_prob"],
}


@pytest.fixture(scope="session")
def task():
    """Builds a model with 22 training texts and 9 test texts, which use further words."""

    def build(family="bert", classes=2, pairs=False, dropout=0.1, **config):
        rng = np.random.default_rng(0)

        def texts(count, words, longest):
            def one():
                return " ".join(rng.choice(words, rng.integers(1, longest)))

            return [(one(), one()) if pairs else one() for _ in range(count)]

        names = DROPOUTS.get(family, ["hidden_dropout_prob", "attention_probs_dropout_prob"])
        inputs = ["input_ids", "attention_mask"]
        if family not in ("distilbert", "gpt2") and "roberta" not in family:
            inputs.append("token_type_ids")
        made = SimpleNamespace(
            model=random_classifier(family, classes, **dict.fromkeys(names, dropout), **config),
            tokenizer=word_tokenizer(model_input_names=inputs),
            texts=texts(22, [*WORDS[:8], "[PAD]"], 8),
            labels=[row % classes for row in range(22)],
            tests=texts(9, [*WORDS, "[PAD]"], 12),
        )

        def retrainer(**options):
            defaults = {"base_model": made.model, "texts": made.texts, "labels": made.labels}
            defaults |= {"epochs": 2, "learning_rate": 2e-3, "batch_size": 8}
            defaults |= {"tokenizer": made.tokenizer, "device": "cpu"}
            return Retrainer(**defaults | options)

        made.retrainer = retrainer
        return made

    return build
