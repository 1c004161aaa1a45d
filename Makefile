# Every target sets up what it needs: a venv in .venv, with the versions pinned in requirements/.
PYTHON ?= python3
BIN := .venv/bin
PYTEST := $(BIN)/pytest --numprocesses 2 --dist worksteal

.PHONY: install run test test-slow test-cluster lint docs bench lock

install: .venv/installed

.venv/installed: pyproject.toml requirements/dev.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --requirement requirements/dev.txt
	$(BIN)/pip install --quiet --no-deps --editable .
	touch $@

.venv-peers/installed: requirements/peers.txt
	$(PYTHON) -m venv .venv-peers
	.venv-peers/bin/pip install --quiet --requirement requirements/peers.txt
	touch $@

run: install
	$(BIN)/rlrun algo=ppo env=breakout stop.minutes=2
	@echo "rlrun is in $(BIN): run \`source $(BIN)/activate\` first, or open the UI with \`$(BIN)/rlrun ui\`."

test: install
	$(PYTEST) -m "not slow and not cluster"

# End to end: signals, servers, a browser, installed copies. Needs Chromium.
test-slow: install
	$(PYTEST) -m "slow and not cluster"

# A one-node Slurm and an MLflow server on PostgreSQL. Needs root on Debian.
test-cluster: install
	scripts/cluster_test.sh

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# The manual as a site, in site/. A broken link or anchor is an error.
docs: install
	$(BIN)/mkdocs build --strict

bench: install .venv-peers/installed
	$(BIN)/python scripts/bench.py --peers .venv-peers/bin/python $(WORKLOADS)

# After a change to the dependencies: pip install -e ".[all,dev]" in .venv, then this.
lock:
	$(BIN)/pip freeze --exclude-editable | sed 's/+cpu$$//' > requirements/dev.txt
