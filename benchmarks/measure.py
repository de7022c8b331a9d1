"""Run a command on some cores, and print its last line, seconds and peak megabytes as JSON.

usage: measure.py CORES COMMAND ...

This is a small process of its own because Linux counts a parent's memory in its child's peak.
"""

import json
import os
import resource
import subprocess
import sys
import time

cores, *command = sys.argv[1:]
os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[: int(cores)])
os.environ.update({f"{name}_NUM_THREADS": cores for name in ("OMP", "MKL", "OPENBLAS")})
os.environ["STARTED_AT"] = str(started := time.time())
output = subprocess.check_output(command, text=True)
seconds = time.time() - started
peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024
print(json.dumps([output.strip().rpartition("\n")[2], seconds, peak]))
