"""Time one fit and one pass of robust CNR, and print the results as JSON.

`benchmarks.robust` runs ``python -P robust_run.py CASE.npz PARAMS_JSON``, and selects the version of fewface
through PYTHONPATH.
"""

import json
import sys
import time
from pathlib import Path

import numpy as np

from fewface import RobustCNRClassifier


def main(file: str, params: str) -> None:
    gallery, labels, probes, truth = np.load(file).values()
    RobustCNRClassifier().fit(gallery[:2], labels[:2]).predict(probes[:1])  # This compiles the kernels.
    start = time.perf_counter()
    model = RobustCNRClassifier(**json.loads(params)).fit(gallery, labels)
    fit_seconds = time.perf_counter() - start
    probe_seconds, correct = [], []
    for part in np.array_split(np.arange(len(probes)), 5):
        start = time.perf_counter()
        correct += (model.predict(probes[part]) == truth[part]).tolist()
        probe_seconds.append((time.perf_counter() - start) / len(part))
    # The peak that getrusage gives would include that of the process which started this one.
    peak_bytes = int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]) * 1024
    print(json.dumps([fit_seconds, min(probe_seconds), peak_bytes, 100 * np.mean(correct)]))


if __name__ == "__main__":
    main(*sys.argv[1:])
