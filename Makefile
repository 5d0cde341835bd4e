PYTHON ?= python3
ROUNDS ?= 30
VENV := .venv
BIN := $(VENV)/bin
INSTALL := $(BIN)/uv pip install --quiet --python $(VENV) --constraint constraints.txt --compile-bytecode
WITH_TOOLS := PATH="$(CURDIR)/$(VENV)/tools/bin:$$PATH"
# What is quick and needs no other program. `make test` runs the rest.
QUICK := $(addprefix tests/prismadv/,test_formats.py predicates suites tables validation/test_validator.py \
	evidence/loading evidence/faults generation/test_consumers.py generation/test_needs.py generation/test_scripts.py \
	generation/test_sql.py model stream/client assessment/impact assessment/history cli) \
	tests/sifta/test_calibration.py tests/services/test_settings.py tests/services/optimizer \
	tests/docs/test_manual.py::test_links_lead_somewhere

.PHONY: faults demo test check quick-tests tools lint broker pins

demo: $(VENV)/product
	$(BIN)/prismadv demo

test: $(VENV)/development tools
	$(BIN)/python -m compileall -q prismadv sifta services
	$(BIN)/pytest --numprocesses 3 --dist loadfile

check: $(VENV)/development
	$(MAKE) --jobs 2 --output-sync --no-print-directory lint quick-tests

quick-tests: $(VENV)/development
	$(BIN)/pytest --quiet -m 'not (kafka or spark)' $(QUICK)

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
