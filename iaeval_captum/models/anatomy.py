"""Where BERT, RoBERTa, ELECTRA and DistilBERT models keep the parts that the packed pass needs."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from iaeval_captum.models.identity import is_unmodified
from iaeval_captum.models.tokens import Tokens


@dataclass(frozen=True)
class Block:
    """One post-norm transformer layer. The `*_drop` fields are dropout rates."""

    query: nn.Linear
    key: nn.Linear
    value: nn.Linear
    merge: nn.Linear
    merge_norm: nn.LayerNorm
    widen: nn.Linear
    narrow: nn.Linear
    narrow_norm: nn.LayerNorm
    activation: Callable[[Tensor], Tensor]
    attention_drop: float
    merge_drop: float
    narrow_drop: float


@dataclass(frozen=True)
class Body:
    """An encoder's own modules, by role. Nothing is copied."""

    tables: tuple[nn.Embedding, ...]  # words, positions and, but for DistilBERT, segments
    norm: nn.LayerNorm
    project: nn.Linear | None  # where the embeddings are narrower than the layers
    blocks: tuple[Block, ...]
    heads: int
    embedding_drop: float

    def table_rows(self, tokens: Tokens) -> list[np.ndarray]:
        """The row that each token reads in each of `tables`."""
        positions = tokens.positions
        pad = self.tables[1].padding_idx
        if pad is not None:  # RoBERTa counts from `pad + 1`, and skips pad tokens
            real = tokens.ids != pad
            seen = np.concatenate([[0], np.cumsum(real)])
            before = np.repeat(seen[tokens.offsets[:-1]], tokens.lengths)
            positions = (seen[1:] - before) * real + pad
        types = np.zeros_like(tokens.ids) if tokens.types is None else tokens.types
        return [tokens.ids, positions, types][: len(self.tables)]


@dataclass(frozen=True)
class Anatomy(Body):
    """A classifier: its encoder, and the head that reads the first token."""

    pool: nn.Linear
    pool_activation: Callable[[Tensor], Tensor]
    last: nn.Linear
    pool_drop: float
    last_drop: float


def _bert_body(body: Any) -> Body:
    embeddings = body.embeddings
    blocks = tuple(
        Block(
            layer.attention.self.query,
            layer.attention.self.key,
            layer.attention.self.value,
            layer.attention.output.dense,
            layer.attention.output.LayerNorm,
            layer.intermediate.dense,
            layer.output.dense,
            layer.output.LayerNorm,
            layer.intermediate.intermediate_act_fn,
            layer.attention.self.dropout.p,
            layer.attention.output.dropout.p,
            layer.output.dropout.p,
        )
        for layer in body.encoder.layer
    )
    return Body(
        (
            embeddings.word_embeddings,
            embeddings.position_embeddings,
            embeddings.token_type_embeddings,
        ),
        embeddings.LayerNorm,
        getattr(body, "embeddings_project", None),
        blocks,
        body.config.num_attention_heads,
        embeddings.dropout.p,
    )


def _distilbert_body(body: Any) -> Body:
    embeddings = body.embeddings
    blocks = tuple(
        Block(
            layer.attention.q_lin,
            layer.attention.k_lin,
            layer.attention.v_lin,
            layer.attention.out_lin,
            layer.sa_layer_norm,
            layer.ffn.lin1,
            layer.ffn.lin2,
            layer.output_layer_norm,
            layer.ffn.activation,
            layer.attention.dropout.p,
            0.0,
            layer.ffn.dropout.p,
        )
        for layer in body.transformer.layer
    )
    return Body(
        (embeddings.word_embeddings, embeddings.position_embeddings),
        embeddings.LayerNorm,
        None,
        blocks,
        body.config.n_heads,
        embeddings.dropout.p,
    )


def _bert(model: Any) -> Anatomy:
    return Anatomy(
        **vars(_bert_body(model.bert)),
        pool=model.bert.pooler.dense,
        pool_activation=model.bert.pooler.activation,
        last=model.classifier,
        pool_drop=0.0,
        last_drop=model.dropout.p,
    )


def _roberta(model: Any) -> Anatomy:
    """Also ELECTRA, whose head differs only in its activation."""
    head = model.classifier
    return Anatomy(
        **vars(_bert_body(model.base_model)),
        pool=head.dense,
        pool_activation=getattr(head, "activation", torch.tanh),
        last=head.out_proj,
        pool_drop=head.dropout.p,
        last_drop=head.dropout.p,
    )


def _distilbert(model: Any) -> Anatomy:
    return Anatomy(
        **vars(_distilbert_body(model.distilbert)),
        pool=model.pre_classifier,
        pool_activation=torch.relu,
        last=model.classifier,
        pool_drop=0.0,
        last_drop=model.dropout.p,
    )


_BODIES = {
    "BertModel": _bert_body,
    "RobertaModel": _bert_body,
    "XLMRobertaModel": _bert_body,
    "ElectraModel": _bert_body,
    "DistilBertModel": _distilbert_body,
}
_CLASSIFIERS = {
    "BertForSequenceClassification": _bert,
    "RobertaForSequenceClassification": _roberta,
    "XLMRobertaForSequenceClassification": _roberta,
    "ElectraForSequenceClassification": _roberta,
    "DistilBertForSequenceClassification": _distilbert,
}


def _is_packable(module: nn.Module) -> bool:
    homes = ("torch.nn.modules.", "transformers.models.", "transformers.activations")
    return (
        is_unmodified(module)
        and type(module).__module__.startswith(homes)
        and not isinstance(module, nn.Sequential | nn.Identity)
        and not (isinstance(module, nn.ModuleList) and len(module) == 0)
    )


def _is_plain_encoder(model: Any) -> bool:
    modules = list(model.modules())
    weights = (weight for module in modules for weight in module._parameters.values())
    return (
        not getattr(model.config, "is_decoder", False)
        and len({(weight.device, weight.dtype) for weight in weights if weight is not None}) == 1
        and all(map(_is_packable, modules))
    )


def body_of(model: Any) -> Body | None:
    """The parts of an unmodified bare encoder of a covered family; otherwise `None`."""
    read = _BODIES.get(type(model).__name__)
    return read(model) if read and _is_plain_encoder(model) else None


def anatomy_of(model: Any) -> Anatomy | None:
    """The parts of an unmodified classifier of a covered family; otherwise `None`."""
    read = _CLASSIFIERS.get(type(model).__name__)
    return read(model) if read and _is_plain_encoder(model) else None
