# Every target sets up what it needs: a venv in .venv, with the versions pinned in requirements/.
PYTHON ?= python3
BIN := .venv/bin
PARALLEL := --numprocesses 2 --dist worksteal
PYTEST := $(BIN)/pytest $(PARALLEL)
# `make test SHARE=1/3` runs the first third of the quick tests.
QUICK := -m "not slow and not cluster" $(if $(SHARE),--share $(SHARE))
# The interpreters of the other two environments: a version, for uv to find, or a path.
PYTHON_lowest ?= 3.12
PYTHON_newest ?= 3.13
COMPILE := $(BIN)/uv pip compile pyproject.toml --extra all --no-header --no-annotate --quiet --python-platform linux

.PHONY: install run test test-lowest test-newest test-slow test-cluster lint docs bench gpu-kit lock

install: .venv/installed

.venv/installed: pyproject.toml requirements/dev.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint requirements/dev.txt uv
	$(BIN)/uv pip install --quiet --python .venv --compile-bytecode --requirement requirements/dev.txt --editable . \
		$(addprefix --find-links ,$(PIP_FIND_LINKS))
	$(BIN)/python -m compileall -q src
	touch $@

.PRECIOUS: .venv-%/made
.venv-%/made: .venv/installed requirements/%.txt
	$(BIN)/uv venv --quiet --clear --python $(PYTHON_$*) $(@D)
	$(BIN)/uv pip install --quiet --python $(@D) --requirement requirements/$*.txt --editable .
	$(@D)/bin/python -m compileall -q src
	touch $@

.venv-peers/installed: requirements/peers.txt
	$(PYTHON) -m venv .venv-peers
	.venv-peers/bin/pip install --quiet --requirement requirements/peers.txt
	touch $@

run: install
	$(BIN)/rlrun algo=ppo env=breakout stop.minutes=2
	@echo "rlrun is in $(BIN): run \`source $(BIN)/activate\` first, or open the UI with \`$(BIN)/rlrun ui\`."

test: install
	$(PYTEST) $(QUICK)

# The quick tests with the lowest versions that pyproject.toml allows, and with the newest. uv leaves the packages
# uncompiled, so Python must be free to keep their bytecode.
test-lowest test-newest: test-%: .venv-%/made
	env -u PYTHONDONTWRITEBYTECODE .venv-$*/bin/pytest $(PARALLEL) $(QUICK)

# End to end: signals, servers, a browser, installed copies. Needs Chromium, clang and qemu.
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
	$(BIN)/python scripts/bench.py --peers .venv-peers/bin/python $(WORKLOADS) $(addprefix --trained ,$(TRAINED))

# Packs the CUDA tests and benchmark for a machine with no network. With HOST, runs them there through ssh.
gpu-kit: install
	$(BIN)/python scripts/gpu_kit.py $(if $(HOST),--ssh $(HOST))

# After a change to the dependencies: pip install -e ".[all,dev]" in .venv, then this.
lock:
	$(BIN)/pip freeze --exclude-editable | sed 's/+cpu$$//' > requirements/dev.txt
	$(COMPILE) --python-version 3.13 --extra dev > requirements/newest.txt
	$(COMPILE) --python-version 3.12 --resolution lowest-direct \
		| $(COMPILE) --python-version 3.12 --extra dev --constraints - > requirements/lowest.txt
