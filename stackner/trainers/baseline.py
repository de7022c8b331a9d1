"""The score to beat: what memorising the training set gives."""

from collections import Counter, defaultdict

from stackner.data import Sentence
from stackner.models import Classifier, SequenceTagger
from stackner.schemes import TokenSpan, drop_overlaps, tags_to_spans


def memorised_labels(
    model: Classifier, train: list[Sentence], sentences: list[Sentence]
) -> list[list[TokenSpan]]:
    """Each word gets its most frequent training tag, and an unseen one the most frequent of all.
    For a classifier, each text gets the most frequent class.
    """
    gold = [model.gold(sentence, model.label_type) for sentence in train]
    if not isinstance(model, SequenceTagger):
        commonest = Counter(label for labels in gold for label in labels).most_common(1)
        return [[label for label, _ in commonest] for _ in sentences]
    seen: dict[str, Counter[str]] = defaultdict(Counter)
    overall = Counter({"O": 0})
    for sentence, spans in zip(train, gold, strict=True):
        tags = model.tagset.spell(drop_overlaps(spans), len(sentence), "IOB2")
        overall.update(tags)
        for word, tag in zip(sentence.words, tags, strict=True):
            seen[word][tag] += 1
    best = {word: counts.most_common(1)[0][0] for word, counts in seen.items()}
    unseen = overall.most_common(1)[0][0]
    guesses = [[best.get(word, unseen) for word in sentence.words] for sentence in sentences]
    if model.tagset.scheme:
        return list(map(tags_to_spans, guesses))
    return [[(at, at + 1, tag) for at, tag in enumerate(tags) if tag != "O"] for tags in guesses]
