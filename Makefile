PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/.installed
PYTEST := $(BIN)/pytest -q -n auto --maxprocesses 8 --dist loadgroup
CXX_FILES = $(shell find course_utils examples tests tools -name '*.h' -o -name '*.cpp' -o -name '*.cu' -o -name '*.cuh')

# Looked for once, when .venv is made. `make HAS_DRIVER=yes` is for a login node without a GPU.
HAS_DRIVER ?= $(shell command -v nvidia-smi)
CPU_TORCH = $(shell grep '^torch==' requirements.txt)+cpu

.PHONY: lab test test-quick test-upgrade test-colab test-slurm lint format

lab: $(INSTALLED)
	$(BIN)/fused-course lab my-lessons $(LAB_OPTIONS)

test: lint
	$(PYTEST) --nbval solutions/ tests/ examples/

# Without the lessons, the whole system and whatever is marked slow.
test-quick: $(INSTALLED)
	$(PYTEST) -m "not slow" --ignore tests/lessons --ignore tests/system

# Runs and grades everything that the release shipped, with today's package.
test-upgrade: $(INSTALLED)
	$(PYTEST) -m "" tests/system/test_upgrade.py

# Runs lessons in an environment with Colab's versions. It downloads about 3 GB.
test-colab: $(INSTALLED)
	$(BIN)/pytest -q -m colab tests/colab

# A class on a throwaway Slurm cluster. It needs root, and names what else is missing.
test-slurm: $(INSTALLED)
	$(BIN)/pip install --quiet -r hub/slurm_requirements.txt
	$(BIN)/python -m tools.throwaway_cluster $(BIN)/python -m pytest -vx -pno:cacheprovider \
		--noconftest --disable-plugin-autoload tests/system/on_a_slurm_cluster.py

lint: $(INSTALLED)
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache --no-logo
	@$(BIN)/clang-format --dry-run --Werror $(CXX_FILES)

# Also regenerates notebooks/ from solutions/.
format: $(INSTALLED)
	$(BIN)/ruff format
	@$(BIN)/clang-format -i $(CXX_FILES)
	$(BIN)/python -m tools.lessons generate

$(INSTALLED): requirements.txt pyproject.toml $(wildcard config/* labextension/*)
	@$(PYTHON) -c 'import sys; sys.exit(None if sys.version_info >= (3, 11) else "The course needs Python 3.11 or later: make PYTHON=python3.12, say.")'
	$(PYTHON) -m venv .venv
ifeq ($(HAS_DRIVER),)
	$(BIN)/pip install --quiet --no-deps $(if $(TORCH_INDEX),--index-url $(TORCH_INDEX)) $(CPU_TORCH) \
		|| echo "The index has no CPU build of PyTorch, so pip takes the usual one: see docs/setup.md."
endif
	$(BIN)/pip install -r requirements.txt
	$(BIN)/pip install --quiet --no-deps --no-build-isolation --editable .
	touch $@
