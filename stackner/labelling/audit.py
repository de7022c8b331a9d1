"""Finding wrong labels: those that models trained on the rest of the data find least likely."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from html import escape
from typing import Any

import numpy as np

from stackner.data import Sentence
from stackner.data.streams import windows
from stackner.schemes import TokenSpan
from stackner.text.render import page_head, spans_to_html
from stackner.trainers.cross_validation import NewModel, each_fold
from stackner.trainers.gold import require_variety
from stackner.trainers.learning import Recipe, learn
from stackner.trainers.process_group import ProcessGroup
from stackner.trainers.run_folder import Run

# Training is kept short: a model learns what the labels have in common before it learns their
# slips, so even the models that saw a sentence are good judges of it.
_STEPS, _RATE = 350, 0.005
_FEWEST_EPOCHS, _MOST_EPOCHS = 2, 12
# How much of a tag's usual surprise is forgiven, lest a type that is only hard fill the top.
_FORGIVEN = 0.6


@dataclass
class Suspect:
    """`number` counts the sentences from 1. `suggested` is from a model that never saw this one."""

    sentence: Sentence
    number: int
    suspicion: float
    gold: list[TokenSpan]
    suggested: list[TokenSpan]
    labels_tokens: bool  # rather than the whole text

    def marks(self, spans: list[TokenSpan]) -> list[tuple[int, int, str]]:
        """`(start, end, label)` in the sentence's text."""
        if not self.labels_tokens:
            return [(0, len(self.sentence.text), kind) for *_, kind in spans]
        found = [(self.sentence[first:stop], kind) for first, stop, kind in spans]
        return [(span.start_position, span.end_position, kind) for span, kind in found]

    def to_dict(self) -> dict[str, Any]:
        text, source = self.sentence.text, self.sentence.source
        place = {key: value for key, value in source._asdict().items() if value} if source else {}
        sides = {
            name: [
                {"text": text[start:end], "start": start, "end": end, "label": label}
                for start, end, label in self.marks(spans)
            ]
            for name, spans in [("gold", self.gold), ("suggested", self.suggested)]
        }
        ranking = {"sentence": self.number, "suspicion": round(self.suspicion, 3)}
        return {"text": text} | place | ranking | sides


def audit(
    new_model: NewModel, sentences: list[Sentence], folds: int = 4, seed: int = 0
) -> list[Suspect]:
    """Every sentence, the likeliest to be mislabelled first.

    `new_model` is given each fold's training sentences, and returns a model to train on them.
    """
    numbers = [number for number, sentence in enumerate(sentences, 1) if sentence.words]
    filled = [sentences[number - 1] for number in numbers]
    surprises: list[np.ndarray] = []
    suggested = {}
    for fold, _, others in each_fold(filled, folds, seed):
        model = new_model(others)
        if not surprises:
            require_variety(model, filled)
        size = int(np.clip(len(others) // 64, 4, 32))
        epochs = int(np.clip(round(_STEPS * size / len(others)), _FEWEST_EPOCHS, _MOST_EPOCHS))
        rate = None if model.embeddings.learning_rate else _RATE
        recipe = Recipe(rate, size, epochs, seed=seed, anneals=True)
        learn(model, others, [], recipe, Run(ProcessGroup(model, None)))
        targets, held_out, own = [model.target(each, Counter()) for each in filled], set(fold), []
        predictions = (found for part in windows(filled) for found in model.predictions(part))
        for at, (target, found) in enumerate(zip(targets, predictions, strict=True)):
            own.append(-np.log(_chances(target, found.distributions).clip(1e-9)))
            if at in held_out:
                suggested[at] = found.spans
        surprises.append(np.concatenate(own))
    surprise = np.mean(surprises, 0)
    tags = np.concatenate([each if each.ndim == 1 else each.argmax(1) for each in targets])
    usual = (np.bincount(tags, surprise) + 1) / (np.bincount(tags) + 1)
    firsts = np.cumsum([0, *map(len, targets[:-1])])
    suspicions = np.maximum.reduceat(surprise - _FORGIVEN * usual[tags], firsts)
    return [
        Suspect(
            filled[at],
            numbers[at],
            float(suspicions[at]),
            model.gold(filled[at], model.label_type),
            suggested[at],
            model.splits_sentences,
        )
        for at in np.argsort(-suspicions, kind="stable").tolist()
    ]


def _chances(target: np.ndarray, distributions: np.ndarray) -> np.ndarray:
    """`[rows]`: the probability of each gold tag or, of a text, of its least likely answer."""
    if target.ndim == 1:
        return distributions[np.arange(len(target)), target]
    return np.where(target, distributions, 1 - distributions).min(1)


def suspects_page(suspects: list[Suspect]) -> Iterator[str]:
    yield page_head("Labels to check") + "<h1>Labels to check, likeliest mistakes first</h1>\n"
    for rank, suspect in enumerate(suspects, 1):
        place = suspect.sentence.source or f"Sentence {suspect.number}"
        yield f"<div><h4>{rank}. {escape(str(place))}</h4><table>"
        for name, spans in [("Labelled", suspect.gold), ("Suggested", suspect.suggested)]:
            marks = suspect.marks(spans)
            if marks and not suspect.labels_tokens:
                marks = [(*marks[0][:2], ", ".join(label for *_, label in marks))]
            drawn = spans_to_html(suspect.sentence.text, marks)
            yield f'<tr><th style="text-align:left;padding-right:1em">{name}<td>{drawn}'
        yield "</table></div>\n"
