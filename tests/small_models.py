"""Small real models, built with no download."""

import torch
from transformers import AutoConfig, AutoModelForSequenceClassification, BertTokenizer

BERT_TINY = "google/bert_uncased_L-2_H-128_A-2"
WORDS = ["good", "bad", "film", "book", "the", "a", "was", "is", "not", "very", "dull", "fine"]

_SMALL = {
    "distilbert": {"dim": 32, "hidden_dim": 64, "n_layers": 2, "n_heads": 2},
    "gpt2": {"n_embd": 32, "n_layer": 2, "n_head": 2, "bos_token_id": 2, "eos_token_id": 3},
}
_BERT_LIKE = {
    "hidden_size": 32,
    "intermediate_size": 64,
    "num_hidden_layers": 2,
    "num_attention_heads": 2,
}


def word_tokenizer(**options):
    """A tokenizer that knows `WORDS`, with 0 for padding."""
    tokens = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *WORDS]
    return BertTokenizer(vocab={token: i for i, token in enumerate(tokens)}, **options)


def random_classifier(family="bert", classes=2, seed=0, **config):
    """A two-layer classifier with random weights, for the ids of `word_tokenizer`."""
    config = {"initializer_range": 0.2, **_SMALL.get(family, _BERT_LIKE), **config}
    config = AutoConfig.for_model(
        family, vocab_size=5 + len(WORDS), pad_token_id=0, num_labels=classes, **config
    )
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(seed)
        return AutoModelForSequenceClassification.from_config(config).eval()
