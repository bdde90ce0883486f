PYTHON ?= python3
BIN := .venv/bin

# uv takes seconds where pip takes minutes. It does not read pip's settings, so it is told pip's index, and pip
# installs what it could not.
PIP_INDEX = $(or $(PIP_INDEX_URL),$(shell $(BIN)/python -m pip config get global.index-url 2>/dev/null))
install = $(BIN)/uv pip install -q --python $(BIN)/python $(addprefix --default-index=,$(PIP_INDEX)) $(1) \
	|| $(BIN)/python -m pip install -q $(1)

STORAGE_TESTS := tests/runtime tests/files/test_storage.py tests/files/test_memory.py tests/files/test_evals.py \
	tests/evals/test_runs.py tests/evals/test_diagnoses.py tests/web/history/test_finding.py \
	tests/api/rest/test_lists.py tests/api/rest/test_teams.py tests/accounts/test_webhooks.py \
	tests/accounts/test_end_users.py tests/operations/test_pruning.py \
	tests/operations/test_unreadable.py tests/publishing/test_schedules.py tests/releases/test_migrations.py

.PHONY: run test test-postgresql lint bench pins recordings release-fixture

run: .venv/installed
	$(BIN)/retinue serve $(ARGS)

# Three even on two cores, since many tests wait for a server.
test: .venv/installed-dev
	$(BIN)/pytest -n 3 $(ARGS)

# The tests of what is stored, again on a PostgreSQL that lasts as long as they do.
test-postgresql: .venv/installed-dev
	$(BIN)/python -m tests.support.services $(BIN)/pytest -n 2 $(or $(ARGS),$(STORAGE_TESTS))

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy --num-workers 2
	$(BIN)/lint-imports

# After a deliberate change to an example or to what the engine sends to models.
recordings: .venv/installed-dev
	$(BIN)/python -m tests.examples.record $(ARGS)

# Once for each release, as its last change: the data that all later releases must open.
release-fixture: .venv/installed-dev
	$(BIN)/python -m tests.releases.freeze

bench: .venv/installed-dev .venv/adk/installed .venv/agents-sdk/installed
	$(BIN)/python -m tests.benchmarks .venv/adk/bin/python .venv/agents-sdk/bin/python

# The two peers pin libraries that we also use, so each gets an environment of its own.
.venv/adk/installed: PACKAGES = 'google-adk[db]==2.17.1' litellm aiosqlite
.venv/agents-sdk/installed: PACKAGES = openai-agents==0.28.0 fastapi uvicorn
.venv/adk/installed .venv/agents-sdk/installed: | .venv/installed-dev
	$(BIN)/uv venv -q --clear --python $(BIN)/python $(@D)
	$(BIN)/uv pip install -q --python $(@D)/bin/python $(PACKAGES)
	touch $@

pins: .venv/installed-dev
	$(BIN)/uv pip compile -q --universal --no-header --python-version 3.11 requirements.in -o requirements.txt
	$(BIN)/uv pip compile -q --universal --no-header --python-version 3.11 requirements-dev.in -o requirements-dev.txt

$(BIN)/uv:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Retinue needs Python 3.11 or later: try make PYTHON=python3.12")'
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	-$(BIN)/python -m pip install -q "$$(grep '^uv==' requirements-dev.txt)"

.venv/installed: requirements.txt pyproject.toml | $(BIN)/uv
	@echo "Installing into .venv."
	@$(call install,-r requirements.txt -e .)
	touch $@

.venv/installed-dev: .venv/installed requirements-dev.txt
	@$(call install,-r requirements-dev.txt)
	touch $@
