#!/usr/bin/env bash
# Rebuild one bundled model in the package. After a stop, run it again to resume.
# usage: build.sh parts|ner|upos|sentiment DATA_FOLDER WORK_FOLDER [NLTK_DATA_FOLDER]
# `parts` are the word vectors and language models. The taggers must be rebuilt after them.
set -euo pipefail
recipes=$(dirname "$0") data=$2 work=$3
mkdir -p "$work"

case $1 in
parts)
  [ -f "$work/sentences.txt" ] || python "$recipes/prepare_text.py" "$data" "$work"
  [ -f "$work/skip-gram.npz" ] || python "$recipes/skip_gram.py" "$work"
  python "$recipes/word_vectors.py" "$work"
  # Models this small train faster side by side, on a core each, than in turn on two.
  export OMP_NUM_THREADS=1
  python "$recipes/language_model.py" "$data" "$work" forward &
  python "$recipes/language_model.py" "$data" "$work" backward
  wait $!
  ;;
ner)
  python "$recipes/teacher.py" "$data" "$work"
  python "$recipes/ner.py" "$data" "$work"
  ;;
upos) python "$recipes/upos.py" "$data" "$work" ;;
sentiment)
  python "$recipes/sentiment_text.py" "$data" "$work" "$4"
  python "$recipes/sentiment.py" "$data" "$work"
  ;;
*) echo "Unknown model: $1" >&2 && exit 2 ;;
esac
