"""An example plugin: a GEC metric, an edit extractor, an influence method and a task."""

from iaeval_captum.plugins import hookimpl


class Brevity:
    """Each word costs `cost`."""

    uses_source = False

    def __init__(self, cost=1.0):
        self.cost = cost
        self.signature = {"cost": cost}

    def score(self, sources, hypotheses):
        return [-self.cost * len(text.split()) for text in hypotheses]


class WholeSentence:
    """One edit, from the whole source to the whole correction."""

    name = "whole"

    def extract(self, sources, corrections):
        return [
            [] if source.split() == text.split() else [(0, len(source.split()), text)]
            for source, text in zip(sources, corrections, strict=True)
        ]


class TokenOverlap:
    """A baseline that ignores the model: the share of tokens that two examples have in common."""

    def __init__(self, model, train_dataset):
        self.train = [set(map(int, row["input_ids"])) for row in train_dataset.dataset]

    def influence(self, inputs):
        tests = [set(map(int, row["input_ids"])) for row in inputs]
        return [[len(test & train) / len(test | train) for train in self.train] for test in tests]


@hookimpl
def register_gec_metrics(register):
    register("brevity", Brevity)


@hookimpl
def register_edit_extractors(register):
    register("whole", WholeSentence)


@hookimpl
def register_influence_methods(register):
    register("overlap", TokenOverlap)


@hookimpl
def register_tasks(register):
    # An address is imported only on use, which keeps torch out of `iaeval plugins`.
    register("multiple-choice", "iaeval_example_task:MultipleChoice")
