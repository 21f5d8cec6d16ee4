# Every target creates the virtual environment and builds what it needs.
PYTHON ?= python3
VENV ?= .venv
TORCH ?= 2.13.0

export PATH := $(abspath $(VENV))/bin:$(PATH)

NATIVE := $(shell find csrc torch_ext/npu_emu/include -type f)
FORMATTED := $(shell find csrc tests examples torch_ext -name '*.cpp' -o -name '*.c' -o -name '*.h')
ENVIRONMENTS := build/environments
INSTALL := pip install --quiet --no-build-isolation --editable

.PHONY: build demo test bench generated lint lint-python lint-native
.PHONY: fuzz op-db huge real-size page libraries vllm sanitize other-processors installs clean

build: $(VENV)/.built

demo: $(VENV)/.extra-examples
	npu-emu on a2 python examples/digits.py
	@echo; echo 'The same in bfloat16, judged for every product in one run:'
	npu-emu on all python examples/digits.py --dtype bfloat16; test $$? = 3
	@echo; echo 'A training step of a 7B model at its real size, which fits only three of the cards:'
	npu-emu on all --shapes-only python examples/real_size.py; test $$? = 3

test: $(VENV)/.extra-test
	pytest --numprocesses auto --dist worksteal
	NPU_EMU_TEST_DEVICE=1 pytest --numprocesses auto --dist worksteal tests/device

bench: $(VENV)/.extra-bench
	python -m benchmarks

generated: $(VENV)/.extra-test
	python tests/project/generated.py

lint: lint-python lint-native

lint-python: $(VENV)/.extra-lint
	ruff check .
	ruff format --check .
	mypy

lint-native: $(VENV)/.extra-lint
	clang-format --dry-run --Werror $(FORMATTED)
	.ci/clang-tidy

# Checks that are too long for CI; docs/platforms.md describes them.
fuzz: $(VENV)/.extra-test
	FUZZ_CALLS=100000 pytest --numprocesses auto tests/generic/test_arbitrary_calls.py

# On two threads, because some of torch's kernels sum differently when threads share the work.
op-db: export OMP_NUM_THREADS = 2
op-db: export OMP_WAIT_POLICY = passive
op-db: $(VENV)/.extra-test
	NPU_EMU_TEST_DEVICE=1 WHOLE_OP_DB=1 pytest --numprocesses auto tests/device/test_op_db.py tests/device/test_long_sums.py

huge: $(VENV)/.extra-test
	pytest -m huge

real-size: $(VENV)/.extra-test
	pytest -m real_size

page: $(VENV)/.extra-test
	pytest -m browser

libraries: $(addprefix $(ENVIRONMENTS)/,$(addsuffix /.installed,training fine_tuning swift timm))
	pytest --numprocesses auto -m libraries

vllm: $(addprefix $(ENVIRONMENTS)/,$(addsuffix /.installed,vllm_310p vllm_triton vllm_source))
	pytest --numprocesses 2 --dist worksteal -m vllm

sanitize other-processors: $(VENV)/.extra-test
	.ci/$@

installs:
	PYTHON=$(PYTHON) TORCH=$(TORCH) .ci/installs

clean:
	rm -rf build dist torch_ext/*.egg-info torch_ext/npu_emu/*.so torch_ext/npu_emu/_built_for_torch.txt
	rm -f $(VENV)/.built

$(VENV)/.torch-$(TORCH):
	$(PYTHON) -m venv $(VENV)
	pip install --quiet torch==$(TORCH) 'setuptools>=77' ninja numpy
	rm -f $(VENV)/.torch-*
	touch $@

$(VENV)/.built: $(VENV)/.torch-$(TORCH) $(NATIVE) setup.py pyproject.toml
	$(INSTALL) .
	touch $@

# The newest torchao does not import with torch 2.9, and does not tell pip so.
$(VENV)/.extra-test: PINS = $(if $(filter 2.9.%,$(TORCH)),torchao==0.15.0)
$(VENV)/.extra-%: pyproject.toml | $(VENV)/.built
	$(INSTALL) '.[$*]' $(PINS)
	touch $@

# Each environment has its pins on top of its one prerequisite below, or else on top of $(VENV).
$(ENVIRONMENTS)/%/.installed: tests/libraries/pins/%.txt .ci/environment | $(VENV)/.extra-test
	.ci/environment $(@D) $< $(or $(dir $(filter %/.installed,$^)),$(VENV))
	touch $@

$(ENVIRONMENTS)/swift/.installed: $(ENVIRONMENTS)/fine_tuning/.installed
$(ENVIRONMENTS)/vllm/.installed: $(ENVIRONMENTS)/serving/.installed
$(ENVIRONMENTS)/vllm_a2/.installed $(ENVIRONMENTS)/vllm_310p/.installed: $(ENVIRONMENTS)/vllm/.installed
$(ENVIRONMENTS)/vllm_triton/.installed: $(ENVIRONMENTS)/vllm_a2/.installed

$(ENVIRONMENTS)/vllm%: export VLLM_TARGET_DEVICE = empty
$(ENVIRONMENTS)/vllm%: export VLLM_VERSION_OVERRIDE = 0.23.0
$(ENVIRONMENTS)/vllm%: export COMPILE_CUSTOM_KERNELS = 0
$(ENVIRONMENTS)/vllm%: export SOC_VERSION = $(if $(findstring 310p,$@),ascend310p3,ascend910b1)

# The plugin's unit tests are only in its source archive.
$(ENVIRONMENTS)/vllm_source/.installed: tests/libraries/pins/vllm_a2.txt $(ENVIRONMENTS)/vllm/.installed
	$(ENVIRONMENTS)/vllm/bin/python -m pip download --quiet --no-deps --no-build-isolation \
	  --no-binary vllm-ascend --dest $(@D) --requirement $<
	tar -xf $(@D)/*.tar.gz -C $(@D) --strip-components 1 --wildcards --no-wildcards-match-slash '*/tests'
	touch $@
