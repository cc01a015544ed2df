"""Small training sets, and models that can learn them."""

from types import SimpleNamespace

import numpy as np
import pytest
from small_models import WORDS, random_classifier, word_tokenizer
from transformers import AutoConfig

from iaeval_captum import Retrainer
from iaeval_captum.models.loading import seeded
from iaeval_captum.models.tasks import task_of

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


# Wide enough for every shortcut.
_SIZES = {"hidden_size": 64, "num_hidden_layers": 2, "num_attention_heads": 2}
_OWN_SIZES = {
    "gpt2": {},
    "t5": {"d_ff": 64, "d_kv": 32, "num_decoder_layers": 1, "decoder_start_token_id": 0},
    "bart": {"decoder_layers": 1, "encoder_ffn_dim": 64, "decoder_ffn_dim": 64},
    "gemma2": {"intermediate_size": 64, "head_dim": 32, "num_key_value_heads": 1},
    "distilbert": {"hidden_dim": 64},
    "modernbert": {"intermediate_size": 64, "cls_token_id": 2, "sep_token_id": 3},
    "deberta-v2": {"intermediate_size": 64, "pooler_hidden_size": 64, "relative_attention": True}
    | {"position_buckets": 14, "share_att_key": True, "pos_att_type": ["p2c", "c2p"]},
}


def _record(task, rng):
    def words(most=6):
        return [str(word) for word in rng.choice(WORDS, rng.integers(1, most))]

    if task.data == "tags":
        tokens = words()
        return {"tokens": tokens, "tags": rng.integers(3, size=len(tokens)).tolist()}
    if task.target_key == "completion":
        return {"prompt": " ".join(words()), "completion": " " + " ".join(words())}
    labels = {"class": int(rng.integers(3)), "labels": rng.integers(2, size=3).tolist()}
    return {"text": " ".join(words(9)), "label": labels.get(task.data, rng.normal())}


@pytest.fixture(scope="session")
def records():
    """Builds a model for a named task, with 14 training records and 5 test records."""

    def build(name, family, dropout=0.0, **settings):
        task, rng = task_of(None, name), np.random.default_rng(0)
        settings = _SIZES | _OWN_SIZES.get(family, {"intermediate_size": 64}) | settings
        ids = {"vocab_size": 40, "pad_token_id": 0, "bos_token_id": 2, "eos_token_id": 3}
        config = AutoConfig.for_model(family, initializer_range=0.1, **ids, **settings)
        config.num_labels = 1 if name == "regression" else 3
        config.problem_type = getattr(task, "problem_type", None)
        rates = [key for key in config.to_dict() if "drop" in key and key != "layerdrop"]
        config.update(dict.fromkeys(rates, dropout))
        with seeded(0):
            model = task.auto_class().from_config(config).eval()
        tokenizer = word_tokenizer(model_input_names=["input_ids", "attention_mask"])
        rows = [_record(task, rng) for _ in range(19)]
        made = SimpleNamespace(task=task, model=model, tokenizer=tokenizer)
        made.train, made.tests = rows[:14], rows[14:]

        def retrainer(**options):
            defaults = {"base_model": model, "texts": made.train, "tokenizer": tokenizer}
            defaults |= {"epochs": 2, "learning_rate": 1e-3, "batch_size": 6, "device": "cpu"}
            return Retrainer(**defaults | options)

        made.retrainer = retrainer
        return made

    return build
