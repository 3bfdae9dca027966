# Every target sets up what it needs, so each one works on a fresh clone.

PYTHON ?= python3
UV ?= uv
BIN := .venv/bin
PIP_INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check -c constraints.txt
# Without cached bytecode, pytest spends seconds on rewriting the asserts at each start.
PYTEST := PYTHONDONTWRITEBYTECODE= PATH="$(CURDIR)/$(BIN):$$PATH" $(BIN)/pytest
# pip compiles only the dependencies. Under PYTHONDONTWRITEBYTECODE, each start would do the rest.
COMPILE := $(BIN)/python -m compileall -q cli services shared
# Each of these files records an install. The second adds the development tools.
INSTALLED := .venv/.installed
TOOLS := .venv/.tools-installed
LOWEST := .venv/lowest

.PHONY: help install demo quick test chaos soak bench image lint lowest constraints

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z]+:.*## / { printf "make %-12s %s\n", $$1, $$2 }' Makefile

install: $(INSTALLED) ## Install pixrelay in .venv, and a current nats-server and PostgreSQL if missing
	@$(COMPILE)
	@sh scripts/install-servers.sh $(BIN)/python

demo: install ## Run the whole flow on a simulated Pixiv
	@$(BIN)/pixrelay demo

quick: $(TOOLS) ## Run the fast tests that need no server; ARGS goes to pytest
	@$(PYTEST) --quick -q -n 2 --dist worksteal -p no:schemathesis -p no:faker $(ARGS)

test: install $(TOOLS) ## Run all tests, four at a time since many wait on timers; ARGS goes to pytest
	@sh scripts/install-browser.sh
	@sh scripts/install-promtool.sh $(BIN)
	@$(BIN)/python -m tests.support.install telepost telepress old-nats pgbouncer
	@$(PYTEST) -n 4 --dist worksteal $(ARGS)

chaos: install $(TOOLS) ## Run the simulation, real processes under faults (with ARGS), and a three-node cluster
	@$(BIN)/python -m tests.support.install telepost
	$(BIN)/python -m tests.simulation 0 999
	$(BIN)/python -m tests.chaos $(ARGS)
	$(BIN)/python -m tests.chaos --cluster

soak: $(TOOLS) ## Run the simulation's seeds on all cores, and print those that fail; ARGS is FIRST LAST
	$(BIN)/python -m tests.simulation $(or $(ARGS),0 99999)

bench: install $(TOOLS) ## Measure speed and memory beside the peers; ARGS names single benchmarks
	@$(PIP_INSTALL) -e '.[bench]'
	$(BIN)/python -m benchmarks $(ARGS)

image: ## Build the image and run a slot in it; ENGINE is docker, podman or buildah, and ARGS goes to its build
	@sh scripts/check-image.sh $(ARGS)

lint: $(TOOLS) ## Check style, types and import rules
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy --strict
	$(BIN)/lint-imports

# The development tools come in a second step, since they have no lower bounds.
lowest: install ## Run the demo and the tests on the lowest versions allowed (needs uv); ARGS goes to pytest
	$(UV) venv --quiet --clear --seed --python $(BIN)/python $(LOWEST)
	$(UV) pip install --quiet --python $(LOWEST) --resolution lowest-direct -e .
	$(UV) pip freeze --quiet --python $(LOWEST) --exclude-editable > $(LOWEST)/lowest.txt
	$(UV) pip install --quiet --python $(LOWEST) -c $(LOWEST)/lowest.txt -e '.[dev]'
	$(MAKE) demo test BIN=$(LOWEST)/bin -o $(TOOLS)

constraints: ## Pin the dependencies again (needs uv); ARGS=--upgrade moves to the newest
	$(UV) pip compile --quiet --universal --python-version 3.11 --all-extras --no-annotate \
		--custom-compile-command 'make constraints' -o constraints.txt $(ARGS) pyproject.toml

$(INSTALLED): pyproject.toml constraints.txt
	@sh scripts/create-venv.sh '$(PYTHON)'
	@echo "Installing pixrelay and its dependencies in .venv"
	@$(PIP_INSTALL) -e .
	@touch $@

$(TOOLS): $(INSTALLED)
	@echo "Installing the development tools in .venv"
	@$(PIP_INSTALL) -e '.[dev]'
	@touch $@
