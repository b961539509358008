PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint docs coverage lowest

demo: .venv/installed
	$(BIN)/driftbandit compare girls-names --report demo.html
	$(BIN)/driftbandit compare timeouts-come-and-go --report demo-routing.html

test: .venv/installed-dev
	$(BIN)/pytest -q -rsfE -n auto --dist loadgroup

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: .venv/installed-dev
	$(BIN)/mkdocs build --strict

# As plain Python, because compiled code is not traced. TESTS may name a folder.
coverage: .venv/installed-dev
	NUMBA_DISABLE_JIT=1 $(BIN)/pytest -q -n auto --dist loadgroup --cov --cov-report=term $(TESTS)

# Needs Python 3.11 or 3.12, for which the oldest versions have wheels.
lowest: .venv/installed-dev
	$(BIN)/uv venv --quiet --clear --python $(BIN)/python .venv-lowest
	$(BIN)/uv pip install --quiet --python .venv-lowest --resolution lowest-direct -r pyproject.toml --extra serve --extra postgres --extra dask
	$(BIN)/uv pip install --quiet --python .venv-lowest pytest
	PYTHONPATH=$(CURDIR)/src .venv-lowest/bin/pytest -q --disable-warnings tests/test_smoke.py

$(BIN)/python:
	$(PYTHON) -m venv .venv

# Byte-compiling every module of every dependency would take longer than installing them.
.venv/installed: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --no-compile --editable .
	touch $@

.venv/installed-dev: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --no-compile --editable ".[all,dev]"
	touch $@ .venv/installed
