"""What people and tools call their columns and fields, as `plain_name` spells it."""

WORDS = ("word", "words", "token", "tokens", "form", "tokenizedtext")
TEXT = ("text", "sentence", "review", "content", "fulltext", "data")
TAGS = (
    *("ner", "nertag", "nertags", "tag", "tags", "label", "labels", "entity", "iob", "bio"),
    *("wordlabels", "biotag", "biotags"),
)
# Fields that hold nothing but spans, or their tags.
SPANS = ("spans", "entities", "ents", "annotations", "annotation", "ner")
# Fields that hold spans or classes.
LABELS = ("label", "labels", "cats", "accept")
# Fields that are read as classes only if there are no other labels.
CLASSES = ("class", "category", "sentiment", "topic", "intent")
