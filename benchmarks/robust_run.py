"""One fit and one pass of the robust CNR that is on the path: ``python -P FILE CASE.npz PARAMS_JSON``."""

import json
import sys
import time
from pathlib import Path

import numpy as np

from fewface import RobustCNRClassifier


def main(file: str, params: str) -> None:
    gallery, labels, probes, truth = np.load(file).values()
    RobustCNRClassifier().fit(gallery[:2], labels[:2]).predict(probes[:1])  # compiles
    start = time.perf_counter()
    model = RobustCNRClassifier(**json.loads(params)).fit(gallery, labels)
    times, right = [time.perf_counter() - start], []
    for part in np.array_split(np.arange(len(probes)), 5):
        start = time.perf_counter()
        right += (model.predict(probes[part]) == truth[part]).tolist()
        times.append((time.perf_counter() - start) / len(part))
    # The peak that getrusage gives would include that of the process which started this one.
    peak = int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]) * 1024
    print(json.dumps([times[0], min(times[1:]), peak, 100 * np.mean(right)]))


if __name__ == "__main__":
    main(*sys.argv[1:])
