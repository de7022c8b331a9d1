"""Stream a million different short texts through `pipe`, printing peak memory on the way."""

import resource

import stackner

texts = (f"Oslo paid {number}." for number in range(1_000_000))
for count, _ in enumerate(stackner.load("ner").pipe(texts), 1):
    if count % 200_000 == 0:
        print(f"{count:9,} texts: {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss >> 10} MB")
