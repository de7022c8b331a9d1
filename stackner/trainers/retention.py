"""Keeping the types that a trained tagger knows and its new data does not mark."""

import numpy as np
import torch

from stackner.data import Sentence
from stackner.language_model import LanguageModel
from stackner.models import SequenceTagger
from stackner.trainers.examples import Example

_RULED_OUT = -100.0
# Invented sentences to rehearse on: so many for each real one, within bounds.
_REHEARSED_SHARE, _FEWEST_REHEARSED, _MOST_REHEARSED = 1, 1500, 6000
_LONGEST_INVENTED = 200


def with_old_types(
    tagger: SequenceTagger, examples: list[Example], marked: set[str]
) -> list[Example]:
    """The same sentences, where the tagger's own beliefs fill the gaps between the gold spans.

    Those gaps cannot hold the `marked` types.
    """
    tagset, decode = tagger.tagset, tagger.decoder()
    is_marked = tagset.roles.sum(2)[:, [kind in marked for kind in tagset.types]].any(1)
    is_inside = tagset.roles.sum((1, 2)) > 0
    filled = []
    predictions = tagger.predictions([sentence for sentence, _ in examples])
    for (sentence, gold), found in zip(examples, predictions, strict=True):
        emissions = found.emissions + _RULED_OUT * is_marked.astype(np.float32)
        rows = np.flatnonzero(is_inside[gold])
        emissions[rows] = _RULED_OUT
        emissions[rows, gold[rows]] = 0
        filled.append((sentence, decode(emissions, np.array([len(gold)]))[0].distributions))
    return filled


def rehearsal(tagger: SequenceTagger, real_sentences: int, seed: int) -> list[Example]:
    """Text invented by the tagger's own language models, with what the tagger now makes of it.

    It stands in for the data that the tagger was first trained on.
    """
    writers = [
        m for m in tagger.modules() if isinstance(m, LanguageModel) and m.decoder is not None
    ]
    count = int(np.clip(_REHEARSED_SHARE * real_sentences, _FEWEST_REHEARSED, _MOST_REHEARSED))
    generator = torch.Generator(tagger.device).manual_seed(seed)
    lines = [
        line
        for writer in writers
        for line in writer.sample_lines(count // len(writers), _LONGEST_INVENTED, generator)
    ]
    sentences = [Sentence(words) for line in lines if (words := line.split())]
    predictions = tagger.predictions(sentences)
    return [(each, found.distributions) for each, found in zip(sentences, predictions, strict=True)]
