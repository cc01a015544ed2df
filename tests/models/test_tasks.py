"""Each task's loss is the stock model's own, and its labels lie on the right tokens."""

import pytest
import torch
from small_models import word_tokenizer
from task_models import MODELS, as_batch, random_examples, small_model

from iaeval_captum import InputError
from iaeval_captum.models.tasks import IGNORED, task_of

CHAT = "{% for m in messages %}{{ 'the' if m.role == 'user' else 'a' }} {{ m.content }} [SEP] "
CHAT += "{% endfor %}{{ 'a' if add_generation_prompt }}"


def labelled_words(example):
    ids = [label for label in example["labels"] if label != IGNORED]
    return " ".join(word_tokenizer().convert_ids_to_tokens(ids))


@pytest.mark.parametrize("name", MODELS)
@torch.no_grad()
def test_losses_in_a_padded_batch_are_the_stock_models(name):
    model = small_model(name)
    task, examples = task_of(model), random_examples(model, 6)
    batch = task.collate(examples, 0)
    losses, weights = task.losses(task.logits(model, batch), batch["labels"]), task.weights
    alone = torch.stack([model(**as_batch(example)).loss for example in examples])
    torch.testing.assert_close(losses, alone)
    shares = weights(batch["labels"]) / weights(batch["labels"]).sum()
    torch.testing.assert_close(losses @ shares, model(**batch).loss)


def test_a_chats_loss_is_on_the_assistants_turns():
    turns = zip(["user", "assistant"] * 2, ["good film", "very fine", "book", "dull"], strict=True)
    record = {"messages": [{"role": role, "content": text} for role, text in turns]}
    example = task_of(None, "causal-lm").encode(word_tokenizer(chat_template=CHAT), record, 30)
    assert labelled_words(example) == "very fine [SEP] dull [SEP]"


@pytest.mark.parametrize("name", ["gpt2", "t5"])
@torch.no_grad()
def test_the_parts_of_a_completion_sum_to_its_log_likelihood(name):
    model, record = small_model(name), {"prompt": "the film ", "completion": "was very dull"}
    task = task_of(model)

    def explained(target):
        example = task.explained(model, word_tokenizer(), record | {"target": target}, 30)
        example.pop("token_type_ids", None)
        batch = task.collate([example], 0)
        return labelled_words(example), float(
            task.outputs(task.logits(model, batch), batch["labels"])
        )

    found = dict(map(explained, ["was very dull", "was", "very dull"]))
    assert found["was very dull"] == pytest.approx(found["was"] + found["very dull"], rel=1e-5)


def test_a_completion_that_is_cut_off_entirely_is_refused():
    task, record = task_of(None, "causal-lm"), {"prompt": "good " * 8, "completion": "film book"}
    assert labelled_words(task.encode(word_tokenizer(), record, 10)) == "film"
    with pytest.raises(InputError, match="limit of 9 tokens leaves nothing of the completion"):
        task.encode(word_tokenizer(), record, 9)
