BIN := .venv/bin

.PHONY: setup demo lint test test-install test-windows wheel bundle benchmark accuracy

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

test-install: setup
	$(BIN)/pytest -m install tests/packaging

# The tests with Windows Python under Wine. TESTS chooses some, as in TESTS=tests/formats.
test-windows: setup
	packaging/windows/wine.sh test $(TESTS)

# setuptools would ship whatever an earlier build left in build/lib.
wheel: setup
	rm -rf build/lib
	$(BIN)/python -m pip wheel --quiet --no-deps --wheel-dir dist .

bundle: setup
	$(BIN)/python packaging/bundle/build.py
	$(BIN)/pytest -m bundle tests/packaging

# The rivals' many libraries stay out of .venv.
build/benchmark: pyproject.toml packaging/constraints.txt | setup
	$(BIN)/python -m venv --clear $@
	$@/bin/python -m pip install --quiet -c packaging/constraints.txt -e ".[dev,benchmark]"
	touch $@

benchmark: build/benchmark
	$</bin/python -m tests.benchmarks.speed
	$</bin/python -m tests.benchmarks.window
	$</bin/python -m tests.benchmarks.files
	$</bin/python -m tests.benchmarks.fractions speed

accuracy: setup
	$(BIN)/python -m tests.benchmarks.accuracy
