"""All that a new kind of model needs: how its classes are named, and how to encode a row."""

from iaeval_captum import Task


class MultipleChoice(Task):
    """For rows such as `{"question": "2 + 2?", "choices": ["3", "4"], "label": 1}`."""

    architecture = "ForMultipleChoice"

    def encode(self, tokenizer, record, max_length):
        questions = [record["question"]] * len(record["choices"])
        example = tokenizer(questions, record["choices"], truncation=True, max_length=max_length)
        return {**example, **({"labels": int(record["label"])} if "label" in record else {})}
