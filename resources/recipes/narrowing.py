"""Dropping the units of a tagger's character models that their other units best stand in for."""

import torch
from torch import Tensor

from stackner import FlairEmbeddings, LanguageModel, Sentence, SequenceTagger, StackedEmbeddings
from stackner.data.batch import Batch
from stackner.nn.recurrent import run_recurrent

# Without it, nearly silent units would get weights too large for int8.
_RIDGE = 0.01


@torch.no_grad()
def narrowed(tagger: SequenceTagger, units: int, sample: list[Sentence]) -> SequenceTagger:
    """For word vectors and then character models, under a reprojection. Train the result."""
    words, *characters = parts = tagger.embeddings.parts()
    own, *blocks = tagger.reprojection.weight.split([part.embedding_length for part in parts], 1)
    parts, weights, bias = [words], [own], tagger.reprojection.bias.clone()
    for part, block in zip(characters, blocks, strict=True):
        lm, (text, lengths, word_ends) = part.lm, part._read(Batch(sample))
        states = run_recurrent(lm.rnn, lm.encoder.weight, lengths, entries=text)
        kept = _needed_units(states, [lm.rnn.weight_hh_l0, block], units)
        gates = torch.cat([kept + gate * lm.rnn.hidden_size for gate in range(4)])
        recurrent, shift = _refitted(lm.rnn.weight_hh_l0[gates], states, kept)
        # The decoder stopped fitting when the model was tuned.
        small = LanguageModel(**lm.arguments | {"hidden_size": units, "has_decoder": False})
        small.encoder = lm.encoder
        tensors = {name: tensor[gates] for name, tensor in lm.rnn.state_dict().items()}
        small.rnn.load_state_dict(tensors | {"weight_hh_l0": recurrent})
        small.rnn.bias_hh_l0 += shift
        parts.append(FlairEmbeddings(small, fine_tune=True))
        weight, shift = _refitted(block, states[word_ends], kept)
        weights.append(weight)
        bias += shift
    result = SequenceTagger(**tagger.arguments | {"embeddings": StackedEmbeddings(parts)})
    result.reprojection.load_state_dict({"weight": torch.cat(weights, 1), "bias": bias})
    result.encoder, result.output, result.head = tagger.encoder, tagger.output, tagger.head
    return result


def _needed_units(states: Tensor, readers: list[Tensor], count: int) -> Tensor:
    """Drop in turn the unit whose loss, once the rest make up for it, changes `readers` least."""
    covariance = (
        states.T.cov() + _RIDGE * states.square().mean() * torch.eye(states.shape[1])
    ).double()
    weights = torch.cat([each / (states @ each.T).std(0).norm() for each in readers]).double()
    kept = torch.arange(states.shape[1])
    while len(kept) > count:
        inverse = covariance[kept][:, kept].inverse()
        refitted = weights @ covariance[:, kept] @ inverse
        kept = kept[kept != kept[(refitted.square().sum(0) / inverse.diagonal()).argmin()]]
    return kept


def _refitted(weight: Tensor, states: Tensor, kept: Tensor) -> tuple[Tensor, Tensor]:
    """The weight and bias over the `kept` units that come nearest to `weight` over all."""
    own = torch.eye(states.shape[1])[kept]
    inputs = torch.cat([states[:, kept], torch.ones(len(states), 1)], 1).double()
    moments = inputs.T @ inputs
    moments += _RIDGE * moments.diagonal()[:-1].mean() * torch.eye(len(moments))
    lost = (states - states[:, kept] @ own).double()
    mixing = torch.linalg.solve(moments, inputs.T @ lost).float()
    return weight @ (own + mixing[:-1]).T, weight @ mixing[-1]
