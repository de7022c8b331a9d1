"""Where the models lie that Flair's programs call by short names."""

import re

# On the Hugging Face hub. `ner`, `ner-ontonotes`, `upos` and `sentiment` are stackner's own.
TAGGERS = {
    "ner-fast": "flair/ner-english-fast",
    "ner-ontonotes-fast": "flair/ner-english-ontonotes-fast",
    "ner-multi": "flair/ner-multi",
    "multi-ner": "flair/ner-multi",
    "ner-multi-fast": "flair/ner-multi-fast",
    "upos-fast": "flair/upos-english-fast",
    "pos": "flair/pos-english",
    "pos-fast": "flair/pos-english-fast",
    "pos-multi": "flair/upos-multi",
    "multi-pos": "flair/upos-multi",
    "pos-multi-fast": "flair/upos-multi-fast",
    "multi-pos-fast": "flair/upos-multi-fast",
    "frame": "flair/frame-english",
    "frame-fast": "flair/frame-english-fast",
    "chunk": "flair/chunk-english",
    "chunk-fast": "flair/chunk-english-fast",
    "da-ner": "flair/ner-danish",
    "de-ner": "flair/ner-german",
    "de-ler": "flair/ner-german-legal",
    "de-ner-legal": "flair/ner-german-legal",
    "fr-ner": "flair/ner-french",
    "nl-ner": "flair/ner-dutch",
    "de-historic-direct": "aehrm/redewiedergabe-direct",
    "de-historic-indirect": "aehrm/redewiedergabe-indirect",
    "de-historic-reported": "aehrm/redewiedergabe-reported",
    "de-historic-free-indirect": "aehrm/redewiedergabe-freeindirect",
    "ner-ukrainian": "dchaplinsky/flair-uk-ner",
    "pos-ukrainian": "dchaplinsky/flair-uk-pos",
}

# Paths on Flair's server of models.
MODELS = {
    "ner-pooled": "ner-pooled/en-ner-conll03-pooled-v0.5.pt",
    "ar-ner": "arabic/ar-ner.pt",
    "ar-pos": "arabic/ar-pos.pt",
    "da-pos": "da-pos/da-pos-v0.1.pt",
    "de-pos": "de-pos/de-pos-ud-hdt-v0.5.pt",
    "de-pos-tweets": "de-pos-tweets/de-pos-twitter-v0.1.pt",
    "de-ner-germeval": "de-ner-germeval/de-ner-germeval-0.4.1.pt",
    "nl-ner-rnn": "nl-ner-rnn/nl-ner-conll02-v0.14.0.pt",
    "pt-pos-clinical": "pt-pos-clinical/pucpr-flair-clinical-pos-tagging-best-model.pt",
    "negation-speculation": "negation-speculation-v14/negation-speculation-v0.14.0.pt",
    "de-offensive-language": "de-offensive-language/germ-eval-2018-task-1-v0.8.pt",
    "sentiment-fast": "sentiment-curated-fasttext-rnn/sentiment-en-mix-ft-rnn_v8.pt",
} | {
    f"hunflair-{kind}": f"hunflair_allcorpus_models/huner-{kind}/hunflair-{kind}.pt"
    for kind in ("cellline", "chemical", "disease", "gene", "species")
}

# These would be refused once read, so their gigabytes are not fetched.
REFUSED = dict.fromkeys(
    "ner-large ner-ontonotes-large de-ner-large es-ner-large nl-ner-large frame-large hunflair2 "
    "communicative-functions".split(),
    "is built on a Transformer, which stackner cannot import from Flair. Use ner or "
    "ner-ontonotes, or the hub id of a transformers classifier",
) | dict.fromkeys(
    "tars-base tars-ner linker relations".split(),
    "is neither a tagger nor a text classifier of the kinds that stackner runs; keep Flair for it",
)

# `{}` is the direction.
_LANGUAGE_MODEL_PAIRS = {
    "news-{}": "news-{}-0.4.1.pt",
    "en-{}": "news-{}-0.4.1.pt",
    "news-{}-fast": "lm-news-english-{}-1024-v0.2rc.pt",
    "en-{}-fast": "lm-news-english-{}-1024-v0.2rc.pt",
    "mix-{}": "lm-mix-english-{}-v0.2rc.pt",
    "multi-{}": "lm-jw300-{}-v0.1.pt",
    "multi-v0-{}": "lm-multi-{}-v0.1.pt",
    "multi-{}-fast": "lm-multi-{}-fast-v0.1.pt",
    "bg-{}-fast": "lm-bg-small-{}-v0.1.pt",
    "de-{}": "lm-mix-german-{}-v0.2rc.pt",
    "de-historic-ha-{}": "lm-historic-hamburger-anzeiger-{}-v0.1.pt",
    "de-historic-wz-{}": "lm-historic-wiener-zeitung-{}-v0.1.pt",
    "de-historic-rw-{}": "redewiedergabe_lm_{}.pt",
    "es-{}": "lm-es-{}.pt",
    "es-{}-fast": "lm-es-{}-fast.pt",
    "es-clinical-{}": "es-clinical-{}.pt",
    "eu-{}": "lm-eu-opus-large-{}-v0.2.pt",
    "eu-v1-{}": "lm-eu-opus-large-{}-v0.1.pt",
    "fr-{}": "lm-fr-charlm-{}.pt",
    "ja-{}": "japanese-{}.pt",
    "pl-{}": "lm-polish-{}-v0.2.pt",
    "pl-opus-{}": "lm-pl-opus-large-{}-v0.1.pt",
    "pt-{}": "lm-pt-{}.pt",
    "pubmed-{}": "pubmed-{}.pt",
    **{
        f"{code}-{{}}": f"lm-{code}-opus-large-{{}}-v0.1.pt"
        for code in "ar bg cs da fa fi he hi hr id it nl no sl sv ta".split()
    },
    **{f"{code}-v0-{{}}": f"lm-{code}-large-{{}}-v0.1.pt" for code in "cs eu nl sl sv".split()},
}
# Files on Flair's server of embeddings.
LANGUAGE_MODELS = {
    name.format(direction): file.format(direction)
    for name, file in _LANGUAGE_MODEL_PAIRS.items()
    for direction in ("forward", "backward")
} | {"pubmed-2015-forward": "pubmed-2015-fw-lm.pt", "pubmed-2015-backward": "pubmed-2015-bw-lm.pt"}

_ENGLISH_VECTORS = {
    "turian": "turian",
    "extvec": "extvec.gensim",
    "twitter": "twitter.gensim",
    "pubmed": "pubmed_pmc_wiki_sg_1M.gensim",
    "crawl": "en-fasttext-crawl-300d-1M",
    "news": "en-fasttext-news-300d-1M",
    "en": "en-fasttext-news-300d-1M",
}


def word_vector_file(name: str) -> str | None:
    """The gensim file for such as `crawl`, or for a language: `de`, `de-wiki`, `de-crawl`."""
    if english := _ENGLISH_VECTORS.get(name.removeprefix("en-")):
        return english
    match = re.fullmatch("([a-z]{2})(?:-(wiki|crawl))?", name)
    return f"{match[1]}-{match[2] or 'wiki'}-fasttext-300d-1M" if match else None
