PYTHON ?= python3
BIN := .venv/bin
PYTEST := -q -n auto --dist worksteal
# Many quick tests only wait, so they get a worker more than there are cores.
WORKERS = -n $(shell $(PYTHON) -c 'import os; print(min(os.cpu_count(), 8) + 1)')
# These start hundreds of processes, or the SDK many times, so they run with the interop tests.
SLOW := tests/stress tests/recorder/transports/test_load.py tests/recorder/configs/test_doctor.py \
	tests/recorder/test_demo.py tests/replay/suites/test_plugin.py
QUICK := $(addprefix --ignore ,tests/interop tests/apps $(SLOW))
ON_LIBRARIES := tests/examples tests/logs \
	$(addprefix tests/recorder/,configs transports log/test_store.py test_program.py test_wire.py) \
	$(addprefix tests/replay/,exporters report stats suites test_shared_parts.py)

.PHONY: demo test lint lowest windows interop apps stress bench bench-model docs weights

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --editable '.[dev]'
	touch $@

demo: .venv/installed
	$(BIN)/recorder demo

test: .venv/installed
	$(BIN)/pytest $(PYTEST) $(WORKERS) $(QUICK)

lint: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

# The quick tests of the parts that lean on libraries, on the lowest versions that are allowed.
lowest: .venv/installed
	$(BIN)/uv venv --quiet --clear --python $(BIN)/python .peers/lowest
	$(BIN)/uv pip install --quiet --compile-bytecode --python .peers/lowest \
		--resolution lowest-direct --editable '.[dev]'
	.peers/lowest/bin/pytest $(PYTEST) $(QUICK) $(ON_LIBRARIES)

# The demo and the quick tests, on Windows Python under Wine. Not part of CI.
windows: .venv/installed
	tests/windows/install.sh
	tests/windows/wine recorder demo
	PYTHONUTF8=1 tests/windows/wine python -m pytest $(PYTEST) -rfEs --timeout 600 $(QUICK)

interop: .venv/installed
	tests/interop/install.sh
	tests/servers/install.sh
	$(BIN)/pytest $(PYTEST) tests/interop $(SLOW)

# Real agent apps on a scripted model. For fewer: make apps APPS='codex langchain'
apps: .venv/installed
	tests/apps/run.sh $(PYTEST) tests/apps

bench: .venv/installed
	tests/benchmarks/install.sh
	$(BIN)/python -m tests.benchmarks

# Needs micromamba, npm and the Hugging Face hub.
bench-model: .venv/installed
	tests/benchmarks/model/run.sh granite
	tests/benchmarks/model/run.sh smollm2 --server files --every 4 --half both

docs: .venv/installed
	$(BIN)/python -m tests.docs.reference > docs/commands.md

# The weights by which redaction judges a doubtful word.
weights: .venv/installed
	$(BIN)/python -m pip install --quiet 'scikit-learn>=1.8'
	$(BIN)/python -m tests.weights

stress: .venv/installed
	STRESS=1 $(BIN)/pytest -q tests/stress
	$(BIN)/python -m pip install --quiet atheris
	for target in framing envelope journal snippets importers redaction; do \
		$(BIN)/python -m tests.fuzz $$target -max_total_time=60 -verbosity=0 || exit; done
