PYTHON ?= python3
VENV = .venv
BIN = $(VENV)/bin
INSTALL = $(BIN)/pip install --quiet --disable-pip-version-check -c constraints.txt
# More processes than cores, because many tests wait for a server. A file's tests share their servers.
JOBS ?= $(shell echo $$(($$(getconf _NPROCESSORS_ONLN) + 2)))
PYTEST = $(BIN)/pytest --numprocesses $(JOBS) --dist loadfile --no-loadscope-reorder
# Tests start Python many times, which is much slower without cached bytecode.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: run test quick test-postgres lint faults containment benchmark screenshots

# Pass options as ARGS, such as: make run ARGS="--port 8001 --config mailward.toml"
run: $(VENV)/.run
	@exec $(BIN)/mailward up $(ARGS)

test: $(VENV)/.dev
	$(PYTEST) $(ARGS)

# The tests that need no database, no server and no other program.
quick: $(VENV)/.dev
	$(PYTEST) -m "not (database or live or servers or slow)" $(ARGS)

# The tests marked every_database, on PostgreSQL instead of SQLite.
# For all tests that use the database: make test-postgres ARGS="-m 'database and not live'"
test-postgres: $(VENV)/.dev
	TEST_POSTGRES=1 $(PYTEST) -m "database and not live and every_database" $(ARGS)

lint: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/python -m django makemigrations --settings tests.settings --check --dry-run

# FAULTS is like ARGS, for when make runs this target beside another.
faults: $(VENV)/.dev
	$(BIN)/python -m benchmarks.faults $(FAULTS) $(ARGS)

containment: $(VENV)/.dev
	$(BIN)/python -m benchmarks.containment $(ARGS)

benchmark: $(VENV)/.dev
	$(INSTALL) -e '.[benchmark]'
	$(BIN)/python -m benchmarks.speed $(ARGS)

# Makes the README's picture. For every page of the admin: make screenshots ARGS="--all-pages FOLDER"
screenshots: $(VENV)/.dev
	$(BIN)/python -m docs.screenshots $(ARGS)

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Mailward needs Python 3.11 or later. Try: make run PYTHON=python3.11")'
	$(PYTHON) -m venv $(VENV) || { rm -rf $(VENV); exit 1; }

$(VENV)/.run: pyproject.toml constraints.txt | $(BIN)/pip
	@echo "Installing Mailward into $(VENV). This takes a minute, once."
	@$(INSTALL) -e .
	@touch $@

$(VENV)/.dev: pyproject.toml constraints.txt | $(BIN)/pip
	@echo "Installing Mailward and its test tools into $(VENV)."
	@$(INSTALL) -e '.[dev]'
	@touch $@ $(VENV)/.run
