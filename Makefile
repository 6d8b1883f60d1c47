PYTHON ?= python3
BIN = .venv/bin

.PHONY: demo test test-bounds test-kafka lint

demo: .venv/.product
	$(BIN)/stream-outliers demo $(ARGS)

test: .venv/.tools
	$(BIN)/pytest -n 2 --dist worksteal $(ARGS)

# Kernels check no index, so a wrong one could otherwise pass unseen.
test-bounds: .venv/.tools
	NUMBA_BOUNDSCHECK=1 $(BIN)/pytest -n 2 --dist worksteal tests/api tests/auto tests/detectors tests/engine tests/snapshots tests/windows $(ARGS)

# Needs Java 17 and Maven, which fetches Apache Kafka.
test-kafka: .venv/.tools
	$(BIN)/pytest -n 2 --dist loadfile --apache-kafka tests/apache tests/kafka $(ARGS)

# Needs Biome, which .ci/install-tools installs.
lint: .venv/.tools
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	PATH="$$PATH:.tools/bin" biome ci --error-on-warnings

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/.product: pyproject.toml | $(BIN)/python
	$(BIN)/pip install --quiet --editable .
	touch $@

.venv/.tools: pyproject.toml | $(BIN)/python
	$(BIN)/pip install --quiet --editable ".[dev]"
	touch $@ .venv/.product
