#!/usr/bin/env bash
# Rebuild one bundled model in the package, on a CPU. After a stop, run it again to resume.
# usage: build.sh ner|ner-ontonotes|ner-fine|sentiment DATA WORK NLTK_DATA SIMPLE_ICONS_JSON
set -euo pipefail
recipes=$(dirname "$0") name=$1 data=$2 work=$3 nltk_data=$4
step() { python "$recipes/$1.py" "${@:2}"; }
first() { # the first release's model, which the new one starts from
  git -C "$recipes" show "5055071:stackner/pretrained/$1.safetensors" >"$work/first-$1.safetensors"
  echo "$work/first-$1.safetensors"
}

[ -f "$work/roberta-large/tokenizer.json" ] || step inputs "$work" "$5"
case $name in
sentiment)
  step sentiment_on_cpu "$data" "$work" "$nltk_data" "$(first sentiment)"
  step bundling "$data" "$work" sentiment
  ;;
ner | ner-ontonotes | ner-fine) step on_cpu "$data" "$work" "$nltk_data" "$(first ner)" "$name" ;;
*) echo "Unknown model: $name" >&2 && exit 2 ;;
esac
