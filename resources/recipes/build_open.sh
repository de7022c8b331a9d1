#!/usr/bin/env bash
# Build one model on a new base of open sources, with a GPU. Run it again to resume.
# usage: build_open.sh base|ner|ner-ontonotes|ner-fine|upos|sentiment DATA WORK NLTK_DATA SIMPLE_ICONS_JSON
# `base` is the word vectors and language models. The taggers must be rebuilt after it.
set -euo pipefail
recipes=$(dirname "$0") name=$1 data=$2 work=$3 nltk_data=$4
step() { python "$recipes/$1.py" "${@:2}"; }

[ -f "$work/roberta-large/tokenizer.json" ] || step inputs "$work" "$5"
case $name in
sentiment) step sentiment "$data" "$work" "$nltk_data" ;;
base | ner | ner-ontonotes | ner-fine | upos)
  [ -f "$work/swapped-all.npz" ] || step open_text "$data" "$work" "$nltk_data"
  [ -f "$work/words.npy" ] || step base "$work" words
  ;;&
base) step base "$work" language-models ;;
ner) step ner_text "$data" "$work" "$nltk_data" ;&
ner-ontonotes | ner-fine | upos) step taggers "$data" "$work" "$name" ;;
*) echo "Unknown model: $name" >&2 && exit 2 ;;
esac
step bundling "$data" "$work" "$name"
