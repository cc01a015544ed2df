import random
from string import ascii_lowercase

import numpy as np
import pytest
import torch
from peft import LoraConfig, get_peft_model
from small_models import WORDS, random_classifier, word_tokenizer
from stand_in import StandIn
from transformers import AutoConfig, AutoModelForCausalLM, Qwen2Tokenizer

from iaeval_captum import InputError, attribute_edits, plugins
from iaeval_captum.gec.metrics.causal.attention import FAMILIES
from iaeval_captum.gec.metrics.ppl import Perplexity

SOURCE = "Further more by these evidence u will agree"
CORRECTION = "Further more , with this evidence , you will agree ."
SMALL = {"hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 4}
GROUPED = {"intermediate_size": 48, "num_key_value_heads": 2, "head_dim": 8}
CONFIGS = {
    "gpt2": {},
    "gpt_neox": {"intermediate_size": 48},
    "opt": {"ffn_dim": 48, "word_embed_proj_dim": 16, "init_std": 0.2},
    "bloom": {},
    "gemma2": {**GROUPED, "final_logit_softcapping": 1.0, "sliding_window": 4},
}


def saved(folder, family, tokenizer=None, **options):
    """A random model, saved with a tokenizer."""
    settings = {**SMALL, **CONFIGS.get(family, GROUPED), "initializer_range": 0.2, **options}
    ids = {"pad_token_id": 0, "bos_token_id": 2, "eos_token_id": 3}
    config = AutoConfig.for_model(family, **{"vocab_size": 1100, **ids, **settings})
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(0)
        model = AutoModelForCausalLM.from_config(config, attn_implementation="eager").eval()
        for name, weight in model.named_parameters():
            if name.endswith("bias"):
                weight.data.normal_(0, 0.1)
    model.save_pretrained(folder)
    if family == "qwen2":  # transformers reads any tokenizer in such a folder as Qwen's
        letters = {letter: i for i, letter in enumerate("Ġ" + ascii_lowercase)}
        tokenizer = Qwen2Tokenizer(vocab=letters, merges=[])
    (tokenizer or word_tokenizer()).save_pretrained(folder)
    return model


def variants(count=40):
    """Texts that share prefixes, repeat, and are prefixes of one another."""
    rng = random.Random(0)
    texts = [rng.choices(WORDS, k=12)]
    for _ in range(count):
        texts.append((rng.choice(texts)[: rng.randrange(12)] + rng.choices(WORDS, k=12))[:12])
    return [" ".join(words[: rng.choice([2, 5, 12, 12])]) for words in texts + texts[:5]]


@torch.no_grad()
def losses(model, ids):
    logits = model(torch.tensor([ids])).logits[0, :-1].double()
    return torch.nn.functional.cross_entropy(logits, torch.tensor(ids[1:]), reduction="none")


def one_by_one(model, tokenizer, texts):
    rows = tokenizer(texts, add_special_tokens=False)["input_ids"]
    return [-losses(model, ids).mean().exp().item() for ids in rows]


def assert_plain_scores(folder, model, **options):
    metric, texts = Perplexity(folder, **options), variants()
    expected = one_by_one(model, metric.tokenizer, texts)
    np.testing.assert_allclose(metric.score(texts, texts), expected, rtol=2e-5)
    return metric


@pytest.mark.parametrize("family", FAMILIES)
def test_tree_scores_equal_plain_ones(tmp_path, family):
    metric = assert_plain_scores(tmp_path, saved(tmp_path, family), batch_tokens=100)
    assert metric.model.reach > 100


@pytest.mark.parametrize(
    "options", [{"scale_attn_by_inverse_layer_idx": True}, {"scale_attn_weights": False}]
)
def test_unusual_attention_scaling_is_followed(tmp_path, options):
    assert_plain_scores(tmp_path, saved(tmp_path, "gpt2", **options))


@pytest.mark.parametrize("batch_tokens", [1, 33, 10_000])
def test_scores_do_not_depend_on_the_batch_size(tmp_path, batch_tokens):
    assert_plain_scores(tmp_path, saved(tmp_path, "gpt2"), batch_tokens=batch_tokens)


def test_scores_are_the_same_without_onednn(tmp_path, monkeypatch):
    monkeypatch.setattr(torch.backends.mkldnn, "is_available", lambda: False)
    assert_plain_scores(tmp_path, saved(tmp_path, "gpt2"))


@pytest.mark.parametrize("family", ["gpt2", "llama"])
def test_bf16_is_close_and_never_shares_cached_scores(tmp_path, family):
    saved(tmp_path, family)
    exact, rounded, texts = Perplexity(tmp_path), Perplexity(tmp_path, precision="bf16"), variants()
    assert 1e-5 < np.abs(rounded.score(texts, texts) / exact.score(texts, texts) - 1).max() < 0.1
    assert exact.identity() != rounded.identity()


def test_a_precision_that_would_be_ignored_is_refused(tmp_path):
    saved(tmp_path, "bloom")
    with pytest.raises(InputError, match="float32 only"):
        Perplexity(tmp_path, precision="bf16")
    with pytest.raises(InputError, match="not 'int8'"):
        Perplexity(tmp_path, precision="int8")


LONGROPE = {
    "rope_type": "longrope",
    "rope_theta": 10000.0,
    "factor": 2.0,
    "original_max_position_embeddings": 11,
    "short_factor": [1.0] * 4,
    "long_factor": [9.0] * 4,
}


@pytest.mark.parametrize(
    ("family", "options", "reach"),
    [
        ("bloom", {}, 0),  # ALiBi
        ("gemma2", {"attn_logit_softcapping": 0.5, "query_pre_attn_scalar": 1}, 0),
        ("mistral", {"sliding_window": 5}, 5),
        ("llama", {"rope_parameters": LONGROPE, "max_position_embeddings": 22}, 0),
    ],
)
def test_models_that_a_tree_would_get_wrong_are_scored_plainly(tmp_path, family, options, reach):
    assert assert_plain_scores(tmp_path, saved(tmp_path, family, **options)).model.reach == reach


@pytest.mark.gpu
@pytest.mark.parametrize("family", ["gpt2", "llama", "bloom"])
def test_a_gpu_gives_the_plain_scores(tmp_path, family):
    assert_plain_scores(tmp_path, saved(tmp_path, family), device="cuda")


@pytest.mark.parametrize("family", ["gpt2", "llama", "gemma2"])
def test_a_gpu_is_waited_for_once_however_many_batches_there_are(tmp_path, family):
    saved(tmp_path, family)
    metric, texts = Perplexity(tmp_path, batch_tokens=150), variants()
    with StandIn() as gpu:
        metric.move_to(gpu.device)
        metric.score(texts, texts)
    assert len(gpu.waits) == 1


@pytest.mark.parametrize("family", ["gpt2", "bloom"])
def test_a_batch_that_does_not_fit_in_memory_is_halved(tmp_path, family):
    saved(tmp_path, family)
    metric, texts, failures = Perplexity(tmp_path), variants(), []
    expected = metric.score(texts, texts)

    def run_out(_, inputs):
        if inputs[0].numel() > 40:
            failures.append(inputs[0].numel())
            raise torch.OutOfMemoryError

    metric.model.model.get_input_embeddings().register_forward_pre_hook(run_out)
    np.testing.assert_allclose(metric.score(texts, texts), expected, rtol=2e-5)
    assert len(failures) > 1


def test_shared_tokens_run_once_and_last_tokens_never(tmp_path):
    saved(tmp_path, "gpt2")
    metric, run = Perplexity(tmp_path), []
    embeddings = metric.model.model.get_input_embeddings()
    embeddings.register_forward_pre_hook(lambda _, args: run.append(args[0].numel()))
    texts = ["the film was good", "the film was bad", "the film is dull", "a book"]
    metric.score(texts, texts)
    assert run == [len(["the", "film", "was", "is", "a"])]


@pytest.mark.parametrize("family", ["gpt2", "bloom"])
def test_a_text_of_under_two_tokens_is_read_after_the_start_token(tmp_path, family):
    model = saved(tmp_path, family)
    expected = [-losses(model, ids).exp().item() for ids in ([2, 3], [2, 5])]
    assert Perplexity(tmp_path).score(["", ""], ["", "good"]) == pytest.approx(expected, 1e-5)


def test_the_start_token_and_the_logarithm_are_options_with_scores_of_their_own(tmp_path):
    model = saved(tmp_path, "gpt2")
    options = {}, {"start_token": True}, {"log": True}
    plain, started, log = metrics = [Perplexity(tmp_path, **own) for own in options]
    texts = [""], ["good film"]
    assert started.score(*texts) == pytest.approx(
        -losses(model, [2, 5, 7]).mean().exp().item(), 1e-5
    )
    assert log.score(*texts) == pytest.approx(-np.log(-plain.score(*texts)))
    assert len({metric.identity() for metric in metrics}) == 3
    assert len({str(metric.signature) for metric in metrics}) == 3


def test_a_llama_that_is_not_causal_is_refused_or_scored_as_it_is(tmp_path):
    model = saved(tmp_path, "llama", is_causal=False)
    if torch.allclose(losses(model, [5, 6, 7])[0], losses(model, [5, 6, 8])[0]):
        assert_plain_scores(tmp_path, model)  # a release of transformers that ignores the setting
    else:
        with pytest.raises(InputError, match="sees later tokens"):
            Perplexity(tmp_path)


def test_a_long_text_is_read_to_its_end_in_overlapping_windows(tmp_path):
    model = saved(tmp_path, "gpt2", n_positions=8)
    metric, text = Perplexity(tmp_path), " ".join(WORDS + WORDS[:2])
    ids = metric.tokenizer(text, add_special_tokens=False)["input_ids"]
    parts = losses(model, ids[:8]), losses(model, ids[4:12])[-4:], losses(model, ids[6:])[-2:]
    expected = -torch.cat(parts).mean().exp().item()
    assert metric.score([text], [text])[0] == pytest.approx(expected, 1e-5)


def test_a_start_token_is_kept_where_the_tokenizer_adds_one(tmp_path):
    model = saved(tmp_path, "llama", word_tokenizer(bos_token="[CLS]"))
    expected = -losses(model, [2, 5, 7]).mean().exp().item()
    assert Perplexity(tmp_path).score([""], ["good film"])[0] == pytest.approx(expected, 1e-5)


def test_an_adapter_is_scored_and_never_gets_another_s_cached_scores(tmp_path):
    saved(tmp_path / "base", "llama")
    known = [Perplexity(tmp_path / "base").identity()]
    for name, alpha in ("a", 8), ("b", 32):
        torch.manual_seed(0)
        lora = LoraConfig(target_modules=["q_proj"], lora_alpha=alpha, init_lora_weights=False)
        model = get_peft_model(AutoModelForCausalLM.from_pretrained(tmp_path / "base"), lora)
        model.save_pretrained(tmp_path / name)
        word_tokenizer().save_pretrained(tmp_path / name)
        known.append(assert_plain_scores(tmp_path / name, model).identity())
    assert all(known.count(key) == 1 for key in known if key)


def test_a_model_that_sees_later_tokens_is_refused(tmp_path):
    saved(tmp_path, "bert")
    with pytest.raises(InputError, match="sees later tokens"):
        Perplexity(tmp_path)


def test_a_model_with_no_trained_head_is_refused(tmp_path):
    random_classifier().save_pretrained(tmp_path)
    with pytest.raises(InputError, match="not a causal language model: it has no cls"):
        Perplexity(tmp_path)


@pytest.fixture(scope="module")
def gpt2():
    return plugins.gec_metric("ppl")


def test_gpt2_scores_equal_plain_ones(gpt2):
    assert gpt2.model.reach == 1024
    texts = [SOURCE, CORRECTION, CORRECTION + " ", "Further more , 我同意", " Further  more"]
    model = AutoModelForCausalLM.from_pretrained("openai-community/gpt2")
    expected = one_by_one(model, gpt2.tokenizer, texts)
    np.testing.assert_allclose(gpt2.score(texts, texts), expected, rtol=5e-5)


def test_a_special_token_in_a_text_is_ordinary_text(gpt2):
    special, empty = gpt2.score(["", ""], ["<|endoftext|>", ""])
    assert special != pytest.approx(empty, rel=0.01)


@pytest.mark.parametrize(
    ("suffix", "delta", "values"),
    [
        ("", 1100.14, [221.59, 96.90, 218.71, 12.25, 474.18, 76.51]),
        (" ", 1266.32, [250.73, 103.85, 216.08, 67.41, 366.70, 261.54]),
    ],
)
def test_gpt2_gives_the_reference_values(gpt2, suffix, delta, values):
    def metric(sources, hypotheses):
        return gpt2.score(sources, [text + suffix for text in hypotheses])

    (result,) = attribute_edits([SOURCE], [CORRECTION], metric)
    assert result.delta == pytest.approx(delta, rel=1e-4)
    assert list(result.attributions) == pytest.approx(values, rel=1e-3)
