PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: demo test test-quick lint format reference agents benchmark

$(VENV)/installed: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet --editable '.[dev]'
	touch $@

demo: $(VENV)/installed
	$(BIN)/editgate demo

test: $(VENV)/installed
	$(BIN)/pytest --quiet --numprocesses auto --dist worksteal

test-quick: $(VENV)/installed
	$(BIN)/pytest --quiet --numprocesses auto --dist worksteal -m "not slow"

agents: $(VENV)/installed
	$(BIN)/python tests/agents/run.py

benchmark: $(VENV)/installed
	$(BIN)/python benchmarks/speed $(SOURCES)

reference: $(VENV)/installed
	$(BIN)/python tools/command_reference.py
	$(BIN)/python tools/policy_reference.py
	PYTHONPATH=tests:tools $(BIN)/python tests/project/test_compatibility.py

lint: $(VENV)/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

format: $(VENV)/installed
	$(BIN)/ruff check --fix-only .
	$(BIN)/ruff format .
