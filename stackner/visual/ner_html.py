"""Labelled sentences as HTML, by Flair's call."""

from collections.abc import Iterable, Mapping

from stackner.data import Sentence, Span, Token
from stackner.text.render import Mark, colour_of, page_head, spans_to_html


def render_ner_html(
    sentences: Sentence | Iterable[Sentence],
    title: str = "Tagged text",
    colors: Mapping[str, str] | None = None,
    default_color: str | None = None,
    wrap_page: bool = True,
    label_name: str = "ner",
) -> str:
    """`colors` gives labels CSS colours. Others get `default_color`, or else one of their own."""

    def chosen_colour(label: str) -> str:
        return (colors or {}).get(label) or default_color or colour_of(label)

    parts = [page_head(title)] if wrap_page else []
    for sentence in [sentences] if isinstance(sentences, Sentence) else sentences:
        marks = [
            Mark(at.start_position, at.end_position, label.value)
            for label in sentence.get_labels(label_name)
            if isinstance(at := label.data_point, Span | Token)
        ]
        parts.append(spans_to_html(sentence.text, marks, chosen_colour))
    return "\n".join(parts)
