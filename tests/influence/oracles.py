"""Small problems, and the three definitions computed slowly in float64."""

import copy

import numpy as np
import torch
from datasets import Dataset
from scipy.optimize import minimize
from small_models import WORDS, word_tokenizer
from torch import nn
from torch.nn import functional as F
from torch.utils.data import TensorDataset

from iaeval_captum import (
    FeatureSimilarity,
    GradientSimilarity,
    InfluenceFunction,
    KernelInfluence,
    LastLayerTracIn,
    RepresenterPointSelection,
    TracIn,
)

METHODS = [FeatureSimilarity, GradientSimilarity, RepresenterPointSelection]
ALL_METHODS = [*METHODS, LastLayerTracIn, InfluenceFunction]
WHOLE_MODEL = [KernelInfluence, TracIn]


def mlp(classes=3, seed=0, bias=True):
    """Its last layer is called "3"."""
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(seed)
        layers = nn.Linear(5, 8), nn.Tanh(), nn.Dropout(0.5), nn.Linear(8, classes, bias)
    return nn.Sequential(*layers).eval()


def points(count, classes=3, seed=0):
    generator = torch.Generator().manual_seed(seed)
    inputs = torch.randn(count, 5, generator=generator)
    return inputs, torch.randint(classes, (count,), generator=generator)


def problem(classes=3, seed=0, bias=True, count=20):
    """A model, a training set and a test batch."""
    train = TensorDataset(*points(count, classes, seed))
    return mlp(classes, seed, bias), train, points(6, classes, seed + 1)


def sentences(count, classes=3, seed=0, pairs=False, **options):
    """A tokenised `datasets.Dataset` that still has its text, as `map` leaves it."""
    random = np.random.default_rng(seed)
    texts = [
        [" ".join(random.choice(WORDS, random.integers(1, 7))) for _ in range(count)]
        for _ in range(1 + pairs)
    ]
    labels = random.integers(classes, size=count).tolist()
    columns = {"text": texts[0], "idx": list(range(count)), "label": labels}
    tokenizer = word_tokenizer(padding_side=options.pop("padding_side", "right"))
    return Dataset.from_dict(columns | dict(tokenizer(*texts, **options)))


def _one_by_one(data):
    if isinstance(data, Dataset):
        for row in data:
            keys = {"input_ids", "attention_mask", "token_type_ids"} & set(row)
            yield (), {key: torch.tensor([row[key]]) for key in keys}, torch.tensor([row["label"]])
    else:
        for inputs, label in zip(*getattr(data, "tensors", data), strict=True):
            yield (inputs[None].double(),), {}, label[None]


def autograd(model, data, loss_fn=F.cross_entropy):
    """Each example's features, logits and last-layer gradient, from a float64 copy of `model`."""
    model = copy.deepcopy(model).double().eval()
    layer = [module for module in model.modules() if isinstance(module, nn.Linear)][-1]
    seen, rows = [], []
    layer.register_forward_pre_hook(lambda _, args: seen.append(args[0]))
    for args, kwargs, label in _one_by_one(data):
        output = model(*args, **kwargs)
        output = getattr(output, "logits", output)
        parts = torch.autograd.grad(loss_fn(output, label).sum(), list(layer.parameters()))
        features = seen[-1][0]
        if features.ndim == 2:  # a decoder reads its last real token
            features = features[kwargs["input_ids"][0].nonzero()[-1, 0]]
        rows.append((features, output.reshape(-1), torch.cat([part.flatten() for part in parts])))
    return [torch.stack(column).detach() for column in zip(*rows, strict=True)]


def exact_cross_entropy(logits, label):
    """`log(1 + Σ exp(z_j - z_y))`, whose gradient never subtracts 1 from a probability."""
    others = logits[0, torch.arange(logits.shape[1]) != label] - logits[0, label]
    return -F.logsigmoid(-others.logsumexp(0))


def cosines(test, train):
    test, train = (rows / rows.abs().amax(1, keepdim=True) for rows in (test, train))
    return F.normalize(test) @ F.normalize(train).T


def feature_cosines(model, train, test):
    return cosines(autograd(model, test)[0], autograd(model, train)[0])


def gradient_cosines(model, train, test, loss_fn=exact_cross_entropy, test_loss_fn=None):
    test_side = autograd(model, test, test_loss_fn or loss_fn)[2]
    return cosines(test_side, autograd(model, train, loss_fn)[2])


def fit(features, mean_loss, classes, l2=0.003):
    """The minimum of `mean_loss(features @ W) + l2 |W|²`, by SciPy's L-BFGS."""

    def objective(flat):
        weights = torch.tensor(flat).reshape(-1, classes).requires_grad_()
        value = mean_loss(features @ weights) + l2 * weights.square().sum()
        return value.item(), torch.autograd.grad(value, weights)[0].flatten().numpy()

    start, options = np.zeros(features.shape[1] * classes), {"ftol": 0, "gtol": 1e-10}
    solution = minimize(objective, start, jac=True, method="L-BFGS-B", options=options)
    return torch.tensor(solution.x).reshape(-1, classes)


def with_bias(features):
    return F.pad(features, (0, 1), value=1.0)


def assert_close(actual, expected, tolerance=1e-4):
    torch.testing.assert_close(actual.double().cpu(), expected.double(), atol=tolerance, rtol=0)


def assert_relatively_close(actual, expected):
    """The absolute part is for logits near zero, where float32 scores cancel."""
    torch.testing.assert_close(actual.double().cpu(), expected.double(), atol=5e-5, rtol=1e-3)
