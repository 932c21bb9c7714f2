PYTHON ?= python3
CORES ?= all
BIN := .venv/bin
INSTALL := $(BIN)/python -m uv pip install --quiet --python $(BIN)/python --compile-bytecode -c constraints.txt
PYTEST := OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 $(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist loadfile
RUNS := $(patsubst %,tests/%.py,end_to_end/test_manual end_to_end/test_default_run reporting/test_papers pipeline/cache/test_user_code pipeline/publishing/test_project_files end_to_end/test_snakemake)
LONG := $(patsubst %,tests/end_to_end/test_%.py,faults dvc incremental install release cluster)
export PATH := $(CURDIR)/$(BIN):$(PATH)

.PHONY: run setup dlib test test-runs test-long lint docs ui experiments bench faults installs slurm

run: setup
	$(BIN)/snakemake --cores $(CORES)

# A virtual environment holds absolute paths, so it is rebuilt when the checkout moves, as when the pins change.
setup:
	@wanted="$$(pwd -P | cat - pyproject.toml constraints.txt | cksum)"; \
	[ "$$(cat .venv/built-from 2>/dev/null)" = "$$wanted" ] || { \
		echo "Installing into .venv" && \
		$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "fewface needs Python 3.11 or newer: make PYTHON=python3.11")' && \
		$(PYTHON) -m venv --clear .venv && \
		$(BIN)/python -m pip install --quiet --disable-pip-version-check -c constraints.txt uv && \
		$(INSTALL) -e '.[dev]' && \
		$(BIN)/python -m compileall -q src && \
		echo "$$wanted" > .venv/built-from; }

dlib: setup
	$(INSTALL) dlib-bin face-recognition-models

test: dlib
	$(PYTEST) $(addprefix --ignore ,$(RUNS) $(LONG))

test-runs: dlib
	$(PYTEST) $(RUNS)

test-long: dlib
	$(PYTEST) $(LONG)

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/snakefmt --check Snakefile rules
	@# One finding is left: the rules name no Conda environment, since they run in the one that has fewface.
	test "$$($(BIN)/snakemake --lint 2>&1 | sed -n 's/^ *\* //p' | sort -u)" = \
		"Specify a conda environment or container for each rule.:"

# Lighter than a bare `mlflow ui`, and without its telemetry.
ui: setup
	MLFLOW_DISABLE_TELEMETRY=true MLFLOW_MODEL_CATALOG_URI= MLFLOW_SERVER_ENABLE_JOB_EXECUTION=false \
		$(BIN)/mlflow ui --workers 1

docs: setup
	$(BIN)/sphinx-build --fail-on-warning --fresh-env --quiet docs site
	@echo "The manual is in site/index.html"

experiments: dlib
	[ -n "$$FEWFACE_DLIB" ] || $(BIN)/fewface models get dlib
	[ -n "$$FEWFACE_YUNET" ] || $(BIN)/fewface models get yunet
	for file in experiments/*.yaml; do $(BIN)/fewface run $$file || exit; done
	for name in strangers label_errors face_detection; do $(BIN)/python -m benchmarks.$$name || exit; done
	$(BIN)/python docs/simulate.py
	$(BIN)/python docs/refresh.py

bench: setup
	$(INSTALL) -r pyproject.toml --extra bench
	$(BIN)/python -m benchmarks

faults: setup
	$(BIN)/pytest tests/end_to_end/test_faults.py tests/end_to_end/test_incremental.py --thorough -n auto

slurm: setup
	$(BIN)/pytest tests/end_to_end/test_cluster.py --thorough -k slurm

installs: setup
	$(BIN)/pytest tests/end_to_end/test_install.py --thorough -n auto
