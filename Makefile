BIN := .venv/bin

.PHONY: setup demo test lint benchmark accuracy

setup:
	@sh packaging/setup.sh

demo: setup
	$(BIN)/uqviewer demo

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

test: lint
	$(BIN)/pytest

benchmark: setup
	$(BIN)/python -m tests.benchmarks.speed

accuracy: setup
	$(BIN)/python -m tests.benchmarks.accuracy
