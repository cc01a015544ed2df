"""EK-FAC influence functions (Grosse et al. 2023), computed by kronfluence."""

import copy
import logging
import tempfile
from collections.abc import Iterator
from contextlib import closing
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from iaeval_captum.errors import InputError, loading_extra
from iaeval_captum.influence.batches import unwrapped
from iaeval_captum.influence.whole_model.base import WholeModelInfluence
from iaeval_captum.influence.whole_model.examples import Examples
from iaeval_captum.influence.whole_model.gradients import trainable_weights
from iaeval_captum.models.inference import device_of
from iaeval_captum.models.loading import seeded
from iaeval_captum.models.tasks import IGNORED, Task

with loading_extra("kronfluence", "ekfac"):
    import kronfluence
    from kronfluence.utils.dataset import DataLoaderKwargs

#: A wider layer, such as a vocabulary's, has a covariance too large to factorise.
_WIDEST = 16384


def _with_linear_layers(model: nn.Module) -> Any:
    """A copy for kronfluence, which changes its model and does not know GPT-2's `Conv1D`."""
    model = copy.deepcopy(model)
    layers: list[tuple[str, Any]] = list(model.named_modules())
    for name, layer in layers:
        if type(layer).__name__ == "Conv1D":
            inputs, outputs = layer.weight.shape
            linear = nn.Linear(inputs, outputs, device="meta")
            linear.weight = nn.Parameter(layer.weight.T.contiguous(), layer.weight.requires_grad)
            linear.bias = layer.bias
            model.set_submodule(name, linear)
    return model


class _Adapter(kronfluence.Task):
    def __init__(self, task: Task, layers: list[str]) -> None:
        self._task, self._layers = task, layers

    def compute_train_loss(self, batch: Any, model: nn.Module, sample: bool = False) -> Tensor:
        logits, labels = self._task.logits(model, batch), batch["labels"]
        if sample:
            labels = self._sampled(logits.detach(), labels)
        return (self._task.losses(logits, labels) * self._task.weights(labels)).sum()

    def _sampled(self, logits: Tensor, labels: Tensor) -> Tensor:
        """Labels drawn from the model, which give the Fisher matrix."""
        if self._task.data == "number":
            return logits + torch.randn_like(logits)
        if self._task.data == "labels":
            return logits.sigmoid().bernoulli()
        drawn = torch.distributions.Categorical(logits=logits).sample()
        # A causal model's logits are for the next token.
        drawn = drawn.roll(1, 1) if self._task.data == "completion" else drawn
        return drawn.where(labels != IGNORED, IGNORED)

    def compute_measurement(self, batch: Any, model: nn.Module) -> Tensor:
        return -self._task.outputs(self._task.logits(model, batch), batch["labels"]).sum()

    def get_influence_tracked_modules(self) -> list[str]:
        return self._layers

    def get_attention_mask(self, batch: Any) -> Tensor:
        return batch["attention_mask"]


class EkFac(WholeModelInfluence):
    """kronfluence's scores over the trainable linear layers. Each query fits its factors anew.

    Args:
        damping: By default, a tenth of each layer's mean eigenvalue.
    """

    def __init__(self, *args: Any, damping: float | None = None, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.damping = damping

    def _score_blocks(self, inputs: Any, show_progress: bool) -> Iterator[Tensor]:
        tests, train = self._examples(inputs), self._training()
        with closing(self._each_checkpoint()) as loaded:
            parts = [rate * self._scores(tests, train, show_progress) for _, rate in loaded]
        yield torch.stack(parts).sum(0)

    def _scores(self, tests: Examples, train: Examples, show_progress: bool) -> Tensor:
        if (task := train.task) is None or self.loss_fn is not None:
            raise InputError("ekfac takes a model of a known task, with its own loss.")
        model = _with_linear_layers(unwrapped(self.model))
        device, pad = device_of(model), model.config.pad_token_id
        trained = {id(weight) for weight in trainable_weights(model, self.layers).values()}
        layers = [
            name
            for name, layer in model.named_modules()
            if isinstance(layer, nn.Linear) and id(layer.weight) in trained
            if max(layer.weight.shape) <= _WIDEST
        ]
        adapter, size = _Adapter(task, layers), self.batch_size or 32
        order = np.argsort(train.lengths, kind="stable")  # so that batches need little padding
        rows = train.take(order).items
        with tempfile.TemporaryDirectory() as folder, torch.enable_grad(), seeded(0, device):
            analyzer = kronfluence.Analyzer(
                "influence",
                kronfluence.prepare_model(model, adapter),
                adapter,
                cpu=device.type == "cpu",
                log_level=logging.ERROR,
                disable_tqdm=not show_progress,
                output_dir=folder,
            )
            analyzer.set_dataloader_kwargs(
                DataLoaderKwargs(collate_fn=lambda items: task.collate(items, pad))
            )
            analyzer.fit_all_factors("ekfac", rows, size)
            options = kronfluence.ScoreArguments(damping_factor=self.damping)
            # Each test example in a batch has its whole gradient held.
            weights = sum(
                model.get_submodule(name).original_module.weight.numel() for name in layers
            )
            together = min(len(tests), max(1, 2**30 // weights))
            analyzer.compute_pairwise_scores(
                "scores", "ekfac", tests.items, rows, together, size, score_args=options
            )
            scores = analyzer.load_pairwise_scores("scores")["all_modules"]
        return scores[:, np.argsort(order)].to(device)
