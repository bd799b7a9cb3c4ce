PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/.installed
CXX_FILES = $(shell find course_utils tests -name '*.h' -o -name '*.cpp' -o -name '*.cu' -o -name '*.cuh')

.PHONY: lab test lint format

lab: $(INSTALLED)
	$(BIN)/fused-course lab my-lessons $(LAB_OPTIONS)

test: lint
	$(BIN)/pytest -q -n auto --maxprocesses 8
	$(BIN)/pytest -q --nbval solutions/

lint: $(INSTALLED)
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	@$(BIN)/clang-format --dry-run --Werror $(CXX_FILES)

# Also regenerates notebooks/ from solutions/.
format: $(INSTALLED)
	$(BIN)/ruff format
	@$(BIN)/clang-format -i $(CXX_FILES)
	$(BIN)/python -m tools.lessons generate

$(INSTALLED): requirements.txt pyproject.toml
	@$(PYTHON) -c 'import sys; sys.exit(None if sys.version_info >= (3, 11) else "The course needs Python 3.11 or later: make PYTHON=python3.12, say.")'
	$(PYTHON) -m venv .venv
	$(BIN)/pip install -r requirements.txt
	$(BIN)/pip install --quiet --no-deps --no-build-isolation --editable .
	touch $@
