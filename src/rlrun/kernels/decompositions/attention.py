"""Scaled dot-product attention, with its derivative."""

import math
from typing import Any

import torch
from torch import Tensor

from rlrun.kernels.decompositions.table import decomposes

_MOST_SCORES = 2**22  # More are left to PyTorch's kernel, which never stores them all.


@decomposes("_safe_softmax")
def safe_softmax(x: Tensor, dim: int, dtype: torch.dtype | None = None) -> Tensor:
    """The softmax, or zeros where everything is masked by -inf."""
    x = x.to(dtype or x.dtype)
    return x.softmax(dim).masked_fill(x.amax(dim, keepdim=True).isneginf(), 0)


@decomposes("_scaled_dot_product_flash_attention_for_cpu")
def attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    dropout: float = 0,
    causal: bool = False,
    attn_mask: Tensor | None = None,
    scale: float | None = None,
) -> Any:
    """softmax(scores) @ value, [B, heads, queries, size], and the logsumexp of the scores, [B, heads, queries]."""
    if not _is_small_and_plain(query, key, dropout):
        return NotImplemented
    scores = _scores(query, key, causal, attn_mask, scale)
    peak = scores.amax(-1, keepdim=True)
    masked = peak.isneginf()  # A query with no key to attend to gets zeros.
    peak = peak.masked_fill(masked, 0)
    weights = (scores - peak).exp()
    total = weights.sum(-1, keepdim=True).masked_fill(masked, 1)
    return (weights @ value) / total, (peak + total.log()).squeeze(-1)


@decomposes("_scaled_dot_product_flash_attention_for_cpu_backward")
def attention_backward(
    grad: Tensor,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    out: Tensor,
    logsumexp: Tensor,
    dropout: float,
    causal: bool,
    attn_mask: Tensor | None = None,
    scale: float | None = None,
) -> Any:
    """The gradients of the query, the key and the value."""
    if not _is_small_and_plain(query, key, dropout):
        return NotImplemented
    weights = (_scores(query, key, causal, attn_mask, scale) - logsumexp[..., None]).exp()
    grad_products = weights * (grad @ value.mT - (grad * out).sum(-1, keepdim=True)) * _scale(query, scale)
    return grad_products @ key, grad_products.mT @ query, weights.mT @ grad


def _is_small_and_plain(query: Tensor, key: Tensor, dropout: float) -> bool:
    return (
        math.prod(query.shape[:-1]) * key.shape[-2] <= _MOST_SCORES and query.shape[1] == key.shape[1] and not dropout
    )


def _scale(query: Tensor, scale: float | None) -> float:
    return query.shape[-1] ** -0.5 if scale is None else scale


def _scores(query: Tensor, key: Tensor, causal: bool, mask: Tensor | None, scale: float | None) -> Tensor:
    scores = (query @ key.mT) * _scale(query, scale)
    if causal:
        scores = scores.masked_fill(torch.arange(key.shape[-2]) > torch.arange(query.shape[-2])[:, None], -math.inf)
    return scores if mask is None else scores + mask
