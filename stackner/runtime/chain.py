"""Viterbi and forward-backward for a whole batch of tag chains.

`emissions` is `[tokens, tags]`, sentence after sentence. `transitions` is `[tags + 1, tags + 1]`,
from row to column; its last index stands for both edges of the sentence.

With many types, most transitions are forbidden: only `B-X` and `I-X` lead to `E-X`. So tags are
put in an order that keeps like ones together, and each vector of them reads only the tags that
can lead there.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from stackner.runtime.jit import Doubles1, Doubles2, Floats2, Ints1, Ints2, helper, kernel
from stackner.runtime.lstm import running_counts
from stackner.runtime.vectors import (
    DOUBLES,
    Vector,
    aligned,
    larger,
    largest,
    load,
    padded,
    rounded_up,
    spread,
    store,
    total,
)

# Probabilities are scaled, not logged, for speed. The floor keeps every sum above zero.
_LOWEST_EXPONENT = -200.0
_FLOOR = float(np.exp(_LOWEST_EXPONENT))
_TINY = 1e-300
# A transition that scores this far below the best is forbidden.
_FORBIDDEN_GAP = 1000.0


class _Moves(NamedTuple):
    """The transitions in one direction of reading. Row `tags` leaves the sentence's edge."""

    scores: Doubles2  # [tags + 1, slots]
    odds: Doubles2  # [tags + 1, slots]: exp(scores), scaled
    breaks: Doubles2  # [tags + 1, slots]: the odds of those that do not lengthen a span
    sources: Ints2  # [vectors, tags]: the slots that can lead to each vector of slots
    counts: Ints1  # [vectors]: how many those are


class _Tables(NamedTuple):
    """`[tokens, slots]` each, for the longest sentence or for the whole batch."""

    best: Doubles2  # the score of the best path up to and including a tag
    weights: Doubles2  # exp(emissions), scaled
    arriving: Doubles2  # all paths up to a tag, less its emission
    alpha: Doubles2  # all paths up to and including a tag
    leaving: Doubles2  # all paths from a tag onward, less its emission
    ahead: Doubles2  # all paths from a tag onward, its emission included


class Decoded(NamedTuple):
    """Exactly the tokens `i` to `j` of `path` form their span with the probability
    `exp(opening[i] + closing[j])`.
    """

    path: Ints1  # [tokens]: the tags of each sentence's highest-scoring path
    marginals: Floats2  # [tokens, tags]
    opening: Doubles1  # [tokens]
    closing: Doubles1  # [tokens]


@dataclass
class Posterior:
    """The distribution over paths. Rows of `alpha` and `ahead` are known up to a factor."""

    moves: np.ndarray  # exp(transitions), scaled
    alpha: np.ndarray  # [tokens, tags]: all paths up to and including a tag
    ahead: np.ndarray  # [tokens, tags]: all paths from a tag onward, its emission included
    marginals: np.ndarray  # [tokens, tags]
    log_partition: float  # summed over the sentences


class Chain:
    """Decodes with one table of transitions.

    `continuations[a, b]` says that tag `b` after tag `a` would make one span of the two.
    """

    def __init__(self, transitions: np.ndarray, continuations: np.ndarray | None = None) -> None:
        scores, tags = np.asarray(transitions, float), len(transitions) - 1
        self._top = scores.max()
        self._odds = np.exp(np.maximum(scores - self._top, _LOWEST_EXPONENT))
        joins = np.zeros(scores.shape, bool)
        if continuations is not None:
            joins[:tags, :tags] = continuations
        allowed = scores >= self._top - _FORBIDDEN_GAP
        # For BIOES: B, then O and S, then E, then I.
        is_open_before, is_open_after = allowed[tags, :tags], allowed[:tags, tags]
        order = np.lexsort((is_open_before == is_open_after, ~is_open_before))
        self._order, self._slots = order, np.argsort(order)
        tables = (scores, self._odds, self._odds * ~joins, allowed)
        self._forward = _moves(order, *tables)
        self._backward = _moves(order, *(table.T for table in tables))

    def decode(self, emissions: np.ndarray, lengths: np.ndarray) -> Decoded:
        return self._run(emissions, lengths, int(lengths.max(initial=0)))[0]

    def posterior(self, emissions: np.ndarray, lengths: np.ndarray) -> Posterior:
        """For training. It waits for the compiler, so that a run can be repeated bit for bit."""
        _decode.wait()
        decoded, tables, log_scale = self._run(emissions, lengths, len(emissions))
        shifts = emissions.max(1).sum(dtype=float) + self._top * (len(emissions) + len(lengths))
        alpha, ahead = (table.take(self._slots, 1) for table in (tables.alpha, tables.ahead))
        return Posterior(
            self._odds, alpha, ahead, decoded.marginals.astype(float), float(log_scale + shifts)
        )

    def _run(
        self, emissions: np.ndarray, lengths: np.ndarray, rows: int
    ) -> tuple[Decoded, _Tables, float]:
        emissions = np.ascontiguousarray(emissions, np.float32)
        lengths, tokens = np.asarray(lengths[lengths > 0], np.int64), len(emissions)
        if emissions.shape != (lengths.sum(), len(self._slots)):
            raise ValueError(f"Scores of shape {emissions.shape} do not fit the tags and tokens.")
        decoded = Decoded(
            np.empty(tokens, np.int64), np.empty_like(emissions), *np.empty((2, tokens))
        )
        tables = _Tables(*aligned((len(_Tables._fields), rows, self._forward.odds.shape[1]), float))
        moves = self._forward, self._backward
        return decoded, tables, _decode(*moves, self._slots, emissions, lengths, tables, decoded)


def posterior(emissions: np.ndarray, lengths: np.ndarray, transitions: np.ndarray) -> Posterior:
    return Chain(transitions).posterior(emissions, lengths)


def _moves(
    order: np.ndarray, scores: np.ndarray, odds: np.ndarray, breaks: np.ndarray, allowed: np.ndarray
) -> _Moves:
    tags, slots = len(order), rounded_up(len(order), DOUBLES)
    places = np.ix_(np.append(order, tags), order)
    leads = padded(allowed[places][:tags], tags, slots).reshape(tags, -1, DOUBLES).any(2).T
    return _Moves(
        padded(scores[places], tags + 1, slots, fill=-np.inf),
        padded(odds[places], tags + 1, slots),
        padded(breaks[places], tags + 1, slots),
        np.ascontiguousarray(np.argsort(~leads, 1, kind="stable")),
        leads.sum(1),
    )


def _decode_in_numpy(
    forward: _Moves,
    backward: _Moves,
    slots: np.ndarray,
    emissions: np.ndarray,
    lengths: np.ndarray,
    _: _Tables,
    decoded: Decoded,
) -> float:
    """Step by step, over all sentences at once, with the tags back in their own order."""
    tags, places = len(slots), np.ix_(np.append(slots, len(slots)), slots)
    scores, odds, breaks = (table[places] for table in forward[:3])
    back_scores, back_odds, back_breaks = (table[places] for table in backward[:3])
    order, stops = np.argsort(-lengths), lengths.cumsum()
    starts, lasts, counts = (
        (stops - lengths)[order],
        stops[order] - 1,
        running_counts(lengths[order]),
    )
    weights = np.exp(
        np.maximum(emissions - emissions.max(1, keepdims=True).astype(float), _LOWEST_EXPONENT)
    )

    best, path = emissions.astype(float), decoded.path
    best[starts] += scores[tags]
    for step, count in enumerate(counts[1:], 1):
        rows = starts[:count] + step
        best[rows] += (best[rows - 1, :, None] + scores[:tags]).max(1)
    for step, count in enumerate(counts):
        rows = lasts[:count] - step
        path[rows] = (best[rows] + back_scores[path[rows + 1] if step else tags]).argmax(1)

    def sweep(firsts: np.ndarray, stride: int, moves: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        arriving, sums = np.empty((2, *weights.shape))
        for step, count in enumerate(counts):
            rows = firsts[:count] + step * stride
            arriving[rows] = sums[rows - stride] @ moves[:tags] if step else moves[tags]
            now = arriving[rows] * weights[rows]
            sums[rows] = now / now.sum(1, keepdims=True)
        return arriving, sums

    (arriving, alpha), (leaving, ahead) = sweep(starts, 1, odds), sweep(lasts, -1, back_odds)
    marginals, chosen = alpha * leaving, (np.arange(len(path)), path)
    marginals /= marginals.sum(1, keepdims=True)
    decoded.marginals[:] = marginals
    following = np.roll(ahead, -1, 0)
    fresh = (np.roll(alpha, 1, 0) * back_breaks[path]).sum(1) / arriving[chosen]
    ending = (following * breaks[path]).sum(1) / leaving[chosen]
    fresh[starts] = ending[lasts] = 1
    onward = (odds[path] * following)[chosen[0], np.roll(path, -1)] / leaving[chosen]
    along = np.zeros(len(path))
    for step, count in enumerate(counts[1:], 1):
        rows = starts[:count] + step
        along[rows] = along[rows - 1] + np.log(onward[rows - 1] + _TINY)
    decoded.opening[:] = np.log(marginals[chosen] * fresh + _TINY) - along
    decoded.closing[:] = np.log(ending + _TINY) + along
    return np.nan  # only training needs the total, and it waits for the compiled form


@helper
def _exp(x: Vector) -> Vector:
    """For -200 to 0, within a billionth: the series for `x / 1024`, squared ten times."""
    x = x * (1 / 1024)
    power = (((x * (1 / 40320) + 1 / 5040) * x + 1 / 720) * x + 1 / 120) * x + 1 / 24
    power = (((power * x + 1 / 6) * x + 1 / 2) * x + 1.0) * x + 1.0
    for _ in range(10):
        power = power * power
    return power


@helper
def _dot(first: np.ndarray, row: int, second: np.ndarray, other_row: int) -> float:
    sums = spread(0.0)
    for slot in range(0, first.shape[1], DOUBLES):
        sums = sums + load(first, row, slot) * load(second, other_row, slot)
    return total(sums)


@helper
def _read_emissions(slots: np.ndarray, emissions: np.ndarray, tables: _Tables, at: int) -> None:
    """Put a sentence's emissions in `best`, and their exponentials in `weights`, from row `at`."""
    best, width = tables.best, tables.best.shape[1]
    for step in range(len(emissions)):
        store(best, at + step, width - DOUBLES, spread(-np.inf))
        for tag in range(len(slots)):
            best[at + step, np.uint64(slots[tag])] = emissions[step, tag]
    for row in range(at, at + len(emissions)):
        peaks = spread(-np.inf)
        for slot in range(0, width, DOUBLES):
            peaks = larger(load(best, row, slot), peaks)
        peak = largest(peaks)
        for slot in range(0, width, DOUBLES):
            store(
                tables.weights,
                row,
                slot,
                _exp(larger(load(best, row, slot) - peak, _LOWEST_EXPONENT)),
            )


@helper
def _viterbi(
    forward: _Moves,
    backward: _Moves,
    slots: np.ndarray,
    best: np.ndarray,
    at: int,
    path: np.ndarray,
) -> None:
    edge, width = len(slots), best.shape[1]
    for row in range(at, at + len(path)):
        for vector in range(len(forward.counts)):
            slot = vector * DOUBLES
            top = spread(-np.inf) if row > at else load(forward.scores, edge, slot)
            for nth in range(forward.counts[vector] if row > at else 0):
                source = np.uint64(forward.sources[vector, nth])
                top = larger(load(forward.scores, source, slot) + best[row - 1, source], top)
            store(best, row, slot, top + load(best, row, slot))
    # Finding each best predecessor again on the way back is cheaper than recording them all.
    following = edge
    for step in range(len(path) - 1, -1, -1):
        tops = spread(-np.inf)
        for slot in range(0, width, DOUBLES):
            tops = larger(
                load(best, at + step, slot) + load(backward.scores, following, slot), tops
            )
        peak, tag = largest(tops), 0
        while (
            tag < edge - 1
            and best[at + step, slots[tag]] + backward.scores[following, slots[tag]] < peak
        ):
            tag += 1
        path[step], following = tag, slots[tag]


@helper
def _sweep(
    moves: _Moves,
    weights: np.ndarray,
    first: int,
    stride: int,
    length: int,
    arriving: np.ndarray,
    sums: np.ndarray,
) -> float:
    """Fill rows of `sums` with path totals, scaled to 1. Returns the log of the scale."""
    edge, log_scale = len(moves.odds) - 1, 0.0
    for step in range(length):
        row, totals = first + step * stride, spread(0.0)
        for vector in range(len(moves.counts)):
            slot = vector * DOUBLES
            paths = spread(_FLOOR) if step else load(moves.odds, edge, slot)
            for nth in range(moves.counts[vector] if step else 0):
                source = np.uint64(moves.sources[vector, nth])
                paths = paths + load(moves.odds, source, slot) * sums[row - stride, source]
            store(arriving, row, slot, paths)
            totals = totals + paths * load(weights, row, slot)
        scale = total(totals)
        log_scale += np.log(scale)
        for slot in range(0, sums.shape[1], DOUBLES):
            store(
                sums, row, slot, load(arriving, row, slot) * load(weights, row, slot) * (1 / scale)
            )
    return log_scale


@kernel(_decode_in_numpy)
def _decode(
    forward: _Moves,
    backward: _Moves,
    slots: Ints1,
    emissions: Floats2,
    lengths: Ints1,
    tables: _Tables,
    decoded: Decoded,
) -> float:
    """Fill `decoded`. Returns the log of the scaled sum over all paths."""
    best, weights, arriving, alpha, leaving, ahead = tables
    start, log_scale = 0, 0.0
    for length in lengths:
        at = start if len(best) == len(emissions) else 0
        last, path = at + length - 1, decoded.path[start : start + length]
        _read_emissions(slots, emissions[start : start + length], tables, at)
        _viterbi(forward, backward, slots, best, at, path)
        log_scale += _sweep(forward, weights, at, 1, length, arriving, alpha)
        log_scale += np.log(_dot(alpha, last, backward.odds, len(slots)))
        _sweep(backward, weights, last, -1, length, leaving, ahead)
        along = 0.0  # log P(the path so far | its first tag)
        for step in range(length):
            row, token, slot = at + step, start + step, slots[path[step]]
            share = 1 / _dot(alpha, row, leaving, row)
            for tag in range(len(slots)):
                own = np.uint64(slots[tag])
                decoded.marginals[token, tag] = alpha[row, own] * leaving[row, own] * share
            fresh = ending = onward = 1.0
            if step:
                fresh = _dot(alpha, row - 1, backward.breaks, slot) / arriving[row, slot]
            if row < last:
                following = slots[path[step + 1]]
                ending = _dot(ahead, row + 1, forward.breaks, slot) / leaving[row, slot]
                onward = (
                    forward.odds[slot, following] * ahead[row + 1, following] / leaving[row, slot]
                )
            marginal = alpha[row, slot] * leaving[row, slot] * share
            decoded.opening[token] = np.log(marginal * fresh + _TINY) - along
            decoded.closing[token] = np.log(ending + _TINY) + along
            along += np.log(onward + _TINY)
        start += length
    return log_scale
