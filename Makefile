PYTHON ?= python3
ROUNDS ?= 30
VENV := .venv
BIN := $(VENV)/bin
INSTALL := $(BIN)/uv pip install --quiet --python $(VENV) --constraint constraints.txt --compile-bytecode
WITH_TOOLS := PATH="$(CURDIR)/$(VENV)/tools/bin:$$PATH"
QUICK := tests/prismadv tests/sifta

.PHONY: faults demo test check quick-tests tools lint broker pins

demo: $(VENV)/product
	$(BIN)/prismadv demo

test: $(VENV)/development tools
	$(BIN)/python -m compileall -q prismadv sifta services
	$(BIN)/pytest --numprocesses 3 --dist loadfile

check: $(VENV)/development
	$(MAKE) --jobs 2 --output-sync --no-print-directory lint quick-tests

quick-tests: $(VENV)/development
	$(BIN)/pytest --quiet --numprocesses 2 --dist loadfile -m 'not (kafka or spark or slow)' $(QUICK)

tools: $(VENV)/installer
	$(BIN)/python -m tests.support.install_tools

lint: $(VENV)/development
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

broker: $(VENV)/product $(VENV)/installer
	$(BIN)/python -m tests.support.install_tools javac mvn
	$(WITH_TOOLS) $(BIN)/python -m prismadv_services.local_broker

faults: $(VENV)/development tools
	$(WITH_TOOLS) $(BIN)/python -m tests.services.faults.drill --rounds $(ROUNDS)

pins: $(BIN)/uv
	$(BIN)/uv pip compile --quiet --universal --python-version 3.11 --no-header --no-annotate \
		--all-extras --group dev pyproject.toml --output-file constraints.txt

$(BIN)/uv:
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet --disable-pip-version-check uv

$(VENV)/installer: constraints.txt | $(BIN)/uv
	$(INSTALL) py-rattler
	touch $@

$(VENV)/product: pyproject.toml constraints.txt | $(BIN)/uv
	$(INSTALL) --editable .
	touch $@

$(VENV)/development: pyproject.toml constraints.txt | $(BIN)/uv
	$(INSTALL) --editable '.[model,registry,spark]' --group dev
	touch $@
