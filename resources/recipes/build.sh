#!/usr/bin/env bash
# Rebuild the bundled models into WORK_FOLDER/bundle. After a stop, run it again to resume.
# usage: build.sh DATA_FOLDER WORK_FOLDER
set -euo pipefail
recipes=$(dirname "$0") data=$1 work=$2

[ -f "$work/sentences.txt" ] || python "$recipes/prepare_text.py" "$data" "$work"
[ -f "$work/vectors.npz" ] || python "$recipes/word_vectors.py" "$work"
# Models this small train faster side by side, on a core each, than one after the other on two.
export OMP_NUM_THREADS=1
python "$recipes/language_model.py" "$data" "$work" forward &
python "$recipes/language_model.py" "$data" "$work" backward
wait $!
python "$recipes/ner.py" "$data" "$work"
