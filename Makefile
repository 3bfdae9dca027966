# Every target sets up what it needs, so each one works on a fresh clone.

PYTHON ?= python3
UV ?= uv
BIN := .venv/bin
INSTALLED := .venv/.installed

.PHONY: help install demo test chaos bench lint constraints

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z]+:.*## / { printf "make %-12s %s\n", $$1, $$2 }' Makefile

install: $(INSTALLED) ## Install pixrelay in .venv, and a current nats-server and PostgreSQL if missing
	@sh scripts/install-servers.sh $(BIN)/python

demo: install ## Run the whole flow on a simulated Pixiv
	@$(BIN)/pixrelay demo

test: install ## Run the tests, four at a time since many wait on timers; ARGS goes to pytest
	@sh scripts/install-browser.sh
	@$(BIN)/python tests/support/telepost_rig/install.py
	@$(BIN)/python tests/support/telepress_rig/install.py
	@sh scripts/install-promtool.sh $(BIN)
	PATH="$(CURDIR)/$(BIN):$$PATH" $(BIN)/pytest -n 4 --dist worksteal $(ARGS)

chaos: install ## Run the simulation, real processes under faults (with ARGS), and a three-node cluster
	@$(BIN)/python tests/support/telepost_rig/install.py
	$(BIN)/python -m tests.simulation 0 999
	$(BIN)/python -m tests.chaos $(ARGS)
	$(BIN)/python -m tests.chaos --cluster

bench: install ## Measure speed and memory beside the peers; ARGS names single benchmarks
	@$(BIN)/python -m pip install --quiet --disable-pip-version-check -c constraints.txt -e '.[dev,bench]'
	$(BIN)/python -m benchmarks $(ARGS)

lint: $(INSTALLED) ## Check style, types and import rules
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy --strict
	$(BIN)/lint-imports

constraints: ## Pin the dependencies again (needs uv); ARGS=--upgrade moves to the newest
	$(UV) pip compile --quiet --universal --python-version 3.11 --all-extras --no-annotate \
		--custom-compile-command 'make constraints' -o constraints.txt $(ARGS) pyproject.toml

$(INSTALLED): pyproject.toml constraints.txt
	@sh scripts/create-venv.sh '$(PYTHON)'
	@echo "Installing pixrelay and its dependencies in .venv"
	@$(BIN)/python -m pip install --quiet --disable-pip-version-check -c constraints.txt -e '.[dev]'
	@touch $@
