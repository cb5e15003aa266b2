CARGO ?= cargo
TARGET_DIR := $(or $(CARGO_TARGET_DIR),target)
# Lab tests mostly wait, so more of them run at once than there are cores.
TEST_THREADS ?= $(shell echo $$(($$(nproc) + 2)))
# The tests list themselves here if they are skipped.
SKIPPED := $(abspath $(TARGET_DIR))/skipped-tests

.PHONY: bench build demo dist docs lint test test-cluster test-install test-wide

build:
	tests/setup build
	$(CARGO) build --locked

demo: build
	tests/setup demo
	tests/demo $(TARGET_DIR)/debug/saltmarsh

test:
	tests/setup build demo test
	@rm -f $(SKIPPED)
	SKIPPED_TESTS=$(SKIPPED) RUST_TEST_THREADS=$(TEST_THREADS) $(CARGO) test --locked --workspace --no-fail-fast
	@test ! -e $(SKIPPED) || { sort -u $(SKIPPED); echo "The tests above were skipped. All others passed."; }

# A cluster's life on real kubelets, and our states on kubeadm's cluster. Needs root. Not part of CI.
test-cluster:
	tests/setup build demo test
	CI=true $(CARGO) test --locked --workspace --test e2e -- --ignored --test-threads 1 kubernetes::

# The state tests on Debian 13, and the dnf tests on dnf5. Needs root. Not part of CI.
test-wide:
	tests/setup build demo test
	LAB_RELEASE=trixie tests/lab/lab image
	LAB_RELEASE=forky tests/lab/lab image
	LAB_RELEASE=trixie $(CARGO) test --locked --workspace --test e2e states::
	LAB_RELEASE=forky $(CARGO) test --locked --workspace --test e2e states::dnf::

lint:
	tests/setup build lint
	$(CARGO) fmt --all --check
	$(CARGO) check --locked --workspace
	$(CARGO) clippy --locked --workspace --all-targets -- -D warnings
	git grep -zlE '^#!(/usr)?/bin/(env )?(ba)?sh' -- ':!*.case' ':!*.md' ':!*.rs' ':!*.sls' ':!*.j2' ':!*.jinja' | xargs -0 shellcheck
	{ git ls-files -z '*.py'; git grep -zl '^#!/usr/bin/env python3' -- tests ':!tests/*/*.*'; } | xargs -0 $$(tests/python-linters)/ruff check --no-cache
	$$(tests/python-linters)/mypy --cache-dir=/dev/null formulas/examples/extensions/states/_modules engine/fleet/src/python/helper

# The pages that come from the argument types.
docs: build
	WRITE_DOCS=1 $(CARGO) test --locked --workspace --test e2e reference::

# Needs root, and about an hour of a quiet machine. PARTS picks some of tests/bench/targets.
bench:
	tests/setup build demo test bench
	$(CARGO) build --release --locked --workspace
	peers=$$(tests/bench/peers) && BENCH_PATH=$$peers$(abspath $(TARGET_DIR))/release tests/bench/targets $(PARTS)

dist:
	tests/setup build dist
	packaging/dist

test-install: dist
	tests/setup demo test test-install
	tests/install
