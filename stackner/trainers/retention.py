"""Keeping the types that a trained tagger knows and its new data does not mark."""

from collections.abc import Collection

import numpy as np
import torch

from stackner.data import Sentence
from stackner.models import SequenceTagger
from stackner.nn.language_model import LanguageModel
from stackner.storage.bundled import BUNDLED, LANGUAGE_MODELS
from stackner.trainers.examples import Example

_RULED_OUT = -100.0
# Invented sentences to replay: one for each real one, within bounds.
_FEWEST_REPLAYED, _MOST_REPLAYED = 1500, 6000
# A few real sentences are repeated until there is one for so many invented ones.
_MOST_INVENTED_PER_REAL = 4
_LONGEST_INVENTED = 200


def with_old_types(
    tagger: SequenceTagger, examples: list[Example], marked: set[str]
) -> list[Example]:
    """The same sentences, where the tagger's own beliefs fill the gaps between the gold spans.

    Those gaps cannot hold the `marked` types.
    """
    decode = tagger.decoder()
    is_marked, is_inside = _tags_of(tagger, marked), _tags_of(tagger, tagger.label_names)
    filled = []
    predictions = tagger.predictions([sentence for sentence, _ in examples])
    for (sentence, gold), found in zip(examples, predictions, strict=True):
        emissions = found.emissions + _RULED_OUT * is_marked.astype(np.float32)
        rows = np.flatnonzero(is_inside[gold])
        emissions[rows] = _RULED_OUT
        emissions[rows, gold[rows]] = 0
        filled.append((sentence, decode(emissions, np.array([len(gold)]))[0].distributions))
    return filled


def with_replay(
    tagger: SequenceTagger, examples: list[Example], known: set[str], seed: int
) -> list[Example]:
    """Add text invented by the tagger's own language models, and what the tagger now makes of it.

    It stands in for the data that the tagger was first trained on.
    """
    writers = _writers(tagger)
    count = int(np.clip(len(examples), _FEWEST_REPLAYED, _MOST_REPLAYED))
    generator = torch.Generator(tagger.device).manual_seed(seed)
    lines = [
        line
        for writer in writers
        for line in writer.sample_lines(count // len(writers), _LONGEST_INVENTED, generator)
    ]
    sentences = [Sentence(words) for line in lines if (words := line.split())]
    # What was outside any name may be of a new type: nobody has looked for those in this text.
    is_open = ~_tags_of(tagger, known)
    invented = [
        (sentence, np.where(is_open, np.nan, found.distributions))
        for sentence, found in zip(sentences, tagger.predictions(sentences), strict=True)
    ]
    repeats = len(invented) // (_MOST_INVENTED_PER_REAL * max(len(examples), 1))
    return examples * max(1, repeats) + invented


def _writers(tagger: SequenceTagger) -> list[LanguageModel]:
    """Where tuning has cost the bundled models their decoders, the originals write for them."""
    own = [module for module in tagger.modules() if isinstance(module, LanguageModel)]
    if (writers := [model for model in own if model.decoder is not None]) or not own:
        return writers
    originals = [LanguageModel.load(BUNDLED + name, tagger.device) for name in LANGUAGE_MODELS]
    return [model for model in originals if model.dictionary == own[0].dictionary]


def _tags_of(tagger: SequenceTagger, types: Collection[str]) -> np.ndarray:
    """`[tags]`: which are of these types."""
    tagset = tagger.tagset
    return tagset.roles.sum(2)[:, [kind in types for kind in tagset.types]].any(1)
