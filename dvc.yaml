# Snakemake decides what to compute. DVC versions the data that goes in and the results that come out.
# To use fewer cores, set FEWFACE_CORES, as in `FEWFACE_CORES=4 dvc repro`.
stages:
  fingerprint:
    desc: >-
      Digests of the photos, code and libraries in use, wherever they lie. It also records the present
      version of any photos that you track with `dvc add`. It computes no results.
    cmd: snakemake --cores 1 fingerprint
    always_changed: true
    outs:
      - reports/fingerprints/data: {cache: false}
      - reports/fingerprints/evaluate: {cache: false}

  data:
    desc: The usable images of each built-in dataset. Your own photos are not copied.
    cmd: snakemake --cores 1 data
    deps:
      - reports/fingerprints/data
    outs:
      - data/snapshots: {persist: true}

  evaluate:
    desc: The results, and all of the report but reports/private/, which shows faces and names.
    cmd: sh -c 'snakemake --cores "\${FEWFACE_CORES:-all}" all archive'
    deps:
      - data/snapshots
      - reports/fingerprints/evaluate
    params:
      - params.yaml:
    outs:
      - data/results.zip: {persist: true}
      - reports/.fewface.json: {cache: false, persist: true}  # It lists the files that fewface may replace.
      - reports/curves: {persist: true}
      - reports/figures: {persist: true}
      - reports/provenance.json: {persist: true}
      - reports/report.html: {persist: true}
      - reports/results.csv: {persist: true}
      - reports/selected.yaml: {persist: true}
      - reports/tables: {persist: true}
      - reports/verification.csv: {persist: true}
    metrics:
      - reports/metrics.json: {cache: false, persist: true}
      - reports/timings.json: {persist: true}
    plots:
      - reports/plots: {persist: true}

  track:
    desc: Logs the results to MLflow, also after `dvc pull` or `dvc exp apply`.
    cmd: fewface log-runs
    always_changed: true
    deps:
      - data/results.zip

plots:
  - reports/curves/cmc.csv:
      title: Cumulative match characteristic
      template: reports/curves/cmc.vl.json
      x: rank
      y: accuracy
  - reports/curves/hyperparameters.csv:
      title: The best accuracy on the test set at each value of a hyperparameter
      template: reports/curves/hyperparameters.vl.json
      x: value
      y: accuracy
  - reports/curves/distances.csv:
      title: The best accuracy on the test set against the distances computed
      template: reports/curves/distances.vl.json
      x: distances_per_probe
      y: accuracy
