PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint interop stress bench docs

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --editable '.[dev]'
	touch $@

demo: .venv/installed
	$(BIN)/recorder demo

test: .venv/installed
	$(BIN)/pytest -q -n auto --dist worksteal --ignore tests/interop

lint: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

interop: .venv/installed
	tests/interop/install.sh
	$(BIN)/pytest -q -n auto --dist worksteal tests/interop

bench: .venv/installed
	tests/benchmarks/install.sh
	$(BIN)/python -m tests.benchmarks

docs: .venv/installed
	$(BIN)/python -m tests.docs.reference > docs/commands.md

stress: .venv/installed
	STRESS=1 $(BIN)/pytest -q tests/stress
	$(BIN)/python -m pip install --quiet atheris
	for target in framing envelope journal snippets importers; do \
		$(BIN)/python -m tests.fuzz $$target -max_total_time=60 -verbosity=0 || exit; done
