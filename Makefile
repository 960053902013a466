# Every target makes the virtual environment that it needs, with `make PYTHON=...` if given.
PYTHON ?= python3
BIN := .venv/bin
# Where torch's CPU build comes from if pip does not find one. Set it to nothing to train on a GPU.
TORCH_INDEX ?= https://download.pytorch.org/whl/cpu

.PHONY: run test lint test-heavy test-jax soak bench results images

run: .venv/has-train
	$(BIN)/python train.py
	$(BIN)/python evaluate.py

test: .venv/has-dev
	$(BIN)/pytest -n 2

lint: .venv/has-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Linux only: all that starts Ray runs in a network namespace.
test-heavy: .venv/has-dev .venv/has-ray .venv/has-torchrl .venv/has-zoo .venv/has-language \
		.venv/has-inspect .venv/has-skrl .venv-rllib/has-rllib test-jax
	$(BIN)/pytest -n 2 --dist loadgroup tests/heavy
	tests/heavy/isolated/run $(BIN)/pytest tests/heavy/isolated

test-jax: .venv-jax/has-jax-dev
	.venv-jax/bin/pytest -n 2 tests/heavy/jax

soak: .venv/has-dev
	$(BIN)/python -m tests.soak
	NUMBA_BOUNDSCHECK=1 $(BIN)/python -m tests.soak --steps 20000000

bench: .venv-bench/has-bench .venv/has-train
	.venv-bench/bin/python benchmarks/speed.py
	.venv-bench/bin/python benchmarks/simulator.py
	.venv-bench/bin/python benchmarks/recording.py
	.venv-bench/bin/python benchmarks/jax_env.py
	$(BIN)/python benchmarks/first_run.py

# Only what has no result file is measured.
results: .venv/has-dev
	$(BIN)/python benchmarks/reference.py
	$(BIN)/python benchmarks/baselines.py run agents/speedgaps_agents/evaluation/reference \
		--methods ppo-reference maskable-ppo ppo-mlp pqn ppo-features one-fact >/dev/null
	$(BIN)/python benchmarks/baselines.py run benchmarks/lambdas \
		--methods lambda-0.9 lambda-1 >/dev/null
	$(BIN)/python benchmarks/results.py

images: .venv/has-dev
	$(BIN)/python docs/make_images.py

# VENV/has-EXTRA records that an extra is installed. Those whose pins conflict have their own venv.
define install
	test -x $(@D)/bin/pip || $(PYTHON) -m venv $(@D)
	$(@D)/bin/pip install --quiet --constraint constraints.txt --editable ".[$*]"
	touch $@
endef

.venv/has-%: pyproject.toml constraints.txt
	$(install)

.venv-rllib/has-%: pyproject.toml constraints.txt
	$(install)

# Its tests import few of the modules that it installs.
.venv-jax/has-%: export PIP_COMPILE = 0
.venv-jax/has-%: pyproject.toml constraints.txt
	$(install)

.venv-bench/has-%: pyproject.toml constraints.txt
	$(install)

.venv/has-train .venv/has-dev .venv/has-torchrl .venv/has-zoo .venv/has-language \
		.venv/has-skrl: .venv/cpu-torch
.venv-rllib/has-rllib: .venv-rllib/cpu-torch
# The tests import few of its thousands of modules.
.venv/has-language: export PIP_COMPILE = 0

# On Linux, PyPI's torch is the CUDA build. A CPU build that is installed first takes its place.
cpu_torch = $(@D)/bin/pip install --quiet --no-deps $$(grep ^torch== constraints.txt)+cpu 2>/dev/null

%/cpu-torch: constraints.txt
	test -x $(@D)/bin/pip || $(PYTHON) -m venv $(@D)
ifneq ($(and $(TORCH_INDEX),$(filter Linux,$(shell uname))),)
	$(cpu_torch) \
	|| $(cpu_torch) --index-url $(TORCH_INDEX) --retries 0 --timeout 5 --disable-pip-version-check \
	|| echo "No CPU build of torch could be had, so pip takes the CUDA build: some 3 GB."
endif
	touch $@

# Two pips must not write to one venv at once.
.NOTPARALLEL:
