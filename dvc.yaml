# Snakemake decides what to compute. DVC versions the data that goes in and the results that come out.
stages:
  fingerprint:
    desc: Digests of the photos, code and libraries in use, wherever they lie. It computes no results.
    cmd: snakemake --cores 1 fingerprint
    always_changed: true
    outs:
      - reports/fingerprints/data:
          cache: false
      - reports/fingerprints/evaluate:
          cache: false

  data:
    desc: The usable images of each built-in dataset. Your own photos are not copied.
    cmd: snakemake --cores all data
    deps:
      - reports/fingerprints/data
    outs:
      - data/snapshots:
          persist: true

  evaluate:
    cmd: snakemake --cores all
    deps:
      - data/snapshots
      - reports/fingerprints/evaluate
    params:
      - params.yaml:
    outs:
      - reports/results.csv:
          persist: true
      - reports/.fewface.json:  # It lists the files that fewface wrote, and so may replace.
          cache: false
          persist: true
    metrics:
      - reports/metrics.json:
          cache: false
          persist: true
    plots:
      - reports/plots:
          persist: true
