"""Saved models of any kind, and PEFT adapter folders, load as they were trained."""

import pytest
import torch
import transformers
from peft import LoraConfig, get_peft_model
from safetensors.torch import load_file, save_file
from small_models import random_classifier, word_tokenizer

from iaeval_captum import InputError, Retrainer
from iaeval_captum.influence.checkpoints import find_checkpoints, load_checkpoint
from iaeval_captum.models.identity import fingerprint, identity
from iaeval_captum.models.loading import load_model, load_tokenizer, load_trained, seeded

IDS = torch.tensor([[2, 5, 7, 9, 3]])
KINDS = [
    ("bert", "AutoModelForSequenceClassification", "SEQ_CLS"),
    ("roberta", "AutoModelForSequenceClassification", "SEQ_CLS"),
    ("distilbert", "AutoModelForSequenceClassification", "SEQ_CLS"),
    ("gpt2", "AutoModelForSequenceClassification", "SEQ_CLS"),
    ("bert", "AutoModelForTokenClassification", "TOKEN_CLS"),
    ("gpt2", "AutoModelForCausalLM", "CAUSAL_LM"),
    ("gpt2", "AutoModelForCausalLM", None),
]
pytestmark = pytest.mark.filterwarnings("ignore:fan_in_fan_out")


def adapted(folder, family="bert", kind=KINDS[0][1], task="SEQ_CLS", seed=1, **options):
    """A three-label LoRA model with random adapter weights, on a base with no head."""
    random_classifier(family).base_model.save_pretrained(folder / "base")
    word_tokenizer().save_pretrained(folder / "base")
    with seeded(seed):
        base = getattr(transformers, kind).from_pretrained(folder / "base", num_labels=3)
        targets = ["q_lin"] if family == "distilbert" else None
        options = {"init_lora_weights": False, "target_modules": targets, **options}
        return get_peft_model(base, LoraConfig(task_type=task, r=2, **options)).eval()


def logits(model):
    return model(input_ids=IDS).logits


@pytest.mark.parametrize(("family", "kind", "task"), KINDS)
def test_an_adapter_folder_loads_on_its_base(tmp_path, family, kind, task):
    saved = adapted(tmp_path, family, kind, task)
    saved.save_pretrained(tmp_path / "lora")
    model = load_model(tmp_path / "lora")
    assert torch.equal(logits(model), logits(saved))
    assert [w.requires_grad for w in model.parameters()] == [
        w.requires_grad for w in saved.parameters()
    ]
    assert identity(model) is not None
    assert identity(model) == identity(load_model(tmp_path / "lora"))
    assert load_tokenizer(tmp_path / "lora").get_vocab() == word_tokenizer().get_vocab()


@pytest.mark.parametrize(("family", "kind", "task"), KINDS[3:6])
def test_a_whole_model_loads_as_the_class_that_it_was_saved_from(tmp_path, family, kind, task):
    saved = adapted(tmp_path, family, kind, task).merge_and_unload().bfloat16()
    saved.save_pretrained(tmp_path / "whole")
    model = load_model(tmp_path / "whole")
    assert type(model) is type(saved)
    torch.testing.assert_close(logits(model), logits(saved.float()))


def test_an_adapter_keeps_added_tokens_and_a_configuration_saved_beside_it(tmp_path):
    saved = adapted(tmp_path)
    saved.resize_token_embeddings(20)
    saved.config.id2label = {0: "a", 1: "b", 2: "c"}
    saved.save_pretrained(tmp_path / "lora", save_embedding_layers=True)
    saved.config.save_pretrained(tmp_path / "lora")
    model = load_trained(tmp_path / "lora")
    assert model.config.id2label[2] == "c"
    assert torch.equal(model(input_ids=IDS + 10).logits, saved(input_ids=IDS + 10).logits)


@pytest.mark.filterwarnings("ignore:.*missing adapter keys")
@pytest.mark.parametrize("lost", ["classifier", "lora_A"])
def test_an_adapter_that_lacks_weights_is_refused(tmp_path, lost):
    adapted(tmp_path).save_pretrained(tmp_path / "lora")
    file = tmp_path / "lora" / "adapter_model.safetensors"
    save_file({key: w.clone() for key, w in load_file(file).items() if lost not in key}, file)
    with pytest.raises(InputError, match=f"has no .*{lost}"):
        load_model(tmp_path / "lora")


def test_a_retrained_adapter_keeps_its_kind_of_loss(tmp_path):
    adapted(tmp_path)
    records = [{"text": "good film", "label": [1, 0, 1]}, {"text": "dull", "label": [0, 1, 1]}]
    retrainer = Retrainer(tmp_path / "base", records, epochs=1, lora=LoraConfig(r=2))
    retrainer.fit().save_pretrained(tmp_path / "lora")
    assert load_model(tmp_path / "lora").config.problem_type == "multi_label_classification"


def test_adapter_folders_are_checkpoints(tmp_path):
    first, second = (adapted(tmp_path, seed=seed) for seed in (1, 2))
    first.save_pretrained(tmp_path / "out" / "checkpoint-1")
    second.save_pretrained(tmp_path / "out" / "checkpoint-2")
    second.save_pretrained(tmp_path / "out")
    found = find_checkpoints(tmp_path / "out")
    assert find_checkpoints(found[0]) == found[:1]
    inline = adapted(tmp_path, seed=3).unload()
    inline = type(inline).from_pretrained(found[1], num_labels=3)
    for model in (adapted(tmp_path, seed=3), random_classifier(classes=3), inline):
        for checkpoint, saved in zip(found, (first, second), strict=True):
            load_checkpoint(model, checkpoint)
            torch.testing.assert_close(logits(model), logits(saved))
    with pytest.raises(InputError, match="lora_alpha=8, the model 4"):
        load_checkpoint(adapted(tmp_path, lora_alpha=4), found[0])


def test_identity_follows_the_base_and_the_state_of_the_adapters(tmp_path):
    model = adapted(tmp_path)
    model.add_adapter("b", LoraConfig(task_type="SEQ_CLS", r=2, init_lora_weights=False))
    model.eval()
    layer = model.bert.encoder.layer[0].attention.self.query
    seen = [fingerprint(model)]
    logits(model.train())
    assert fingerprint(model) == seen[0]
    with model.disable_adapter():
        seen.append(fingerprint(model))
    for change in (
        lambda: model.set_adapter("b"),
        lambda: layer.scale_layer(2),
        model.merge_adapter,
        lambda: layer.base_layer.bias.data.add_(1),
    ):
        change()
        seen.append(fingerprint(model))
    assert len(set(seen)) == 6
