"""Output heads: from tag scores per token to a loss, and to the rules that decoding follows."""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from stackner.data.tagset import FORBIDDEN
from stackner.runtime.chain import posterior


class SoftmaxHead(nn.Module):
    """Learns each token on its own. Decoding still keeps to well-formed tag sequences."""

    penalties: Tensor

    def __init__(self, allowed: np.ndarray) -> None:
        """`allowed` is `[tags + 1, tags + 1]`, from row to column, with the edge last."""
        super().__init__()
        self.register_buffer("penalties", torch.tensor(~allowed) * FORBIDDEN, persistent=False)

    def transition_scores(self) -> Tensor:
        return self.penalties

    def loss(self, emissions: Tensor, lengths: np.ndarray, gold: np.ndarray) -> Tensor:
        """The summed loss of `[tokens, tags]` scores. `gold` is `[tokens]` tag indices, or a
        teacher's `[tokens, tags]` marginals, with NaN for tags that it cannot tell apart.
        """
        if gold.ndim == 2 and np.isnan(gold).any():
            gold = _completed(gold, emissions.detach().float().softmax(1).cpu().numpy())
        targets = torch.from_numpy(gold).to(emissions.device)
        return nn.functional.cross_entropy(emissions.float(), targets, reduction="sum")


class CRFHead(SoftmaxHead):
    """A linear-chain CRF whose loss and decoding both exclude ill-formed sequences."""

    def __init__(self, allowed: np.ndarray) -> None:
        super().__init__(allowed)
        self.transitions = nn.Parameter(torch.zeros(allowed.shape))

    def transition_scores(self) -> Tensor:
        return self.transitions + self.penalties

    def loss(self, emissions: Tensor, lengths: np.ndarray, gold: np.ndarray) -> Tensor:
        if gold.ndim == 2:
            return _MarginalLoss.apply(emissions.float(), self.transition_scores(), lengths, gold)
        return _ChainLoss.apply(emissions.float(), self.transition_scores(), lengths, gold)


def _completed(wanted: np.ndarray, own: np.ndarray) -> np.ndarray:
    """The tags at NaN divide what is left of a row as the model itself would: `own`."""
    if not (is_open := np.isnan(wanted)).any():
        return wanted
    shares = (own + 1e-30) * is_open
    left = 1 - np.nansum(wanted, 1, keepdims=True)
    filled = left * shares / shares.sum(1, keepdims=True).clip(1e-30)
    return np.where(is_open, filled, wanted).astype(np.float32)


class _ChainLoss(torch.autograd.Function):
    """The gradient is expected minus gold counts, so autograd need not trace the recursion."""

    @staticmethod
    def forward(
        ctx: Any, emissions: Tensor, transitions: Tensor, lengths: np.ndarray, gold: np.ndarray
    ) -> Tensor:
        scores, table = emissions.cpu().numpy(), transitions.cpu().double().numpy()
        chain = posterior(scores, lengths, table)
        edge, rows = scores.shape[1], np.arange(len(gold))
        stops = lengths.cumsum()
        starts = stops - lengths
        inner = np.delete(rows, starts)

        moves = chain.moves[:edge, :edge]
        before, after = chain.alpha[inner - 1], chain.ahead[inner]
        # einsum rather than BLAS, whose threads would fight with torch's.
        totals = np.einsum("tj,tj->t", np.einsum("ti,ij->tj", before, moves), after)
        move_counts = np.zeros_like(table)
        move_counts[:edge, :edge] = moves * np.einsum("ti,tj->ij", before / totals[:, None], after)
        move_counts[edge, :edge] = chain.marginals[starts].sum(0)
        move_counts[:edge, edge] = chain.marginals[stops - 1].sum(0)

        gold_moves = (np.insert(gold, starts, edge), np.insert(gold, stops, edge))
        np.subtract.at(move_counts, gold_moves, 1)
        chain.marginals[rows, gold] -= 1
        ctx.gradients = [emissions.new_tensor(counts) for counts in (chain.marginals, move_counts)]
        gold_score = scores[rows, gold].sum(dtype=np.float64) + table[gold_moves].sum()
        return emissions.new_tensor(chain.log_partition - gold_score)

    @staticmethod
    def backward(ctx: Any, scale: Tensor) -> tuple[Tensor, Tensor, None, None]:
        return ctx.gradients[0] * scale, ctx.gradients[1] * scale, None, None


class _MarginalLoss(torch.autograd.Function):
    """Follows the likelihood of a teacher's paths, whose gradient is the gap between marginals.

    Marginals say nothing of pairs of tags, so only gold labels teach the transitions. The value,
    which is for the log, is the cross-entropy of the marginals.
    """

    @staticmethod
    def forward(
        ctx: Any, emissions: Tensor, transitions: Tensor, lengths: np.ndarray, wanted: np.ndarray
    ) -> Tensor:
        scores, table = emissions.cpu().numpy(), transitions.cpu().double().numpy()
        marginals = posterior(scores, lengths, table).marginals
        wanted = _completed(wanted, marginals)
        ctx.gradient = emissions.new_tensor(marginals - wanted)
        return emissions.new_tensor(-(wanted * np.log(marginals.clip(1e-12))).sum())

    @staticmethod
    def backward(ctx: Any, scale: Tensor) -> tuple[Tensor, None, None, None]:
        return ctx.gradient * scale, None, None, None
