# docs/testing.md describes the targets. Each one installs what it needs.

SHELL := bash
.SHELLFLAGS := -eu -o pipefail -c
.DEFAULT_GOAL := help
.NOTPARALLEL:
MAKEFLAGS += --no-print-directory

PYTHON ?= python3
SCENARIO ?=
NODES ?= 8
LABS ?= 2
HISTORIES ?= 10000
SEED ?= 0

export PATH := $(CURDIR)/.venv/bin:$(PATH)
export PIP_DISABLE_PIP_VERSION_CHECK := 1
export PYTHONWARNINGS ?= ignore:DSA

ifneq ($(shell id -u),0)
KEPT := ACCEL_LAB,ACCEL_LAB_HOME,ACCEL_LAB_KEEP,ACCEL_LAB_KVM,PYTHONWARNINGS,http_proxy,https_proxy,no_proxy
AS_ROOT := sudo --preserve-env=$(KEPT) env PATH="$$PATH:/usr/sbin:/sbin" PYTHONDONTWRITEBYTECODE=1
endif

APT := $(AS_ROOT) env DEBIAN_FRONTEND=noninteractive apt-get -qq -o DPkg::Lock::Timeout=300
LAB_PYTEST := $(AS_ROOT) .venv/bin/pytest -p no:cacheprovider -v --durations=10
MOLECULE_LAB := $(AS_ROOT) env ACCEL_LAB="$${ACCEL_LAB:-test}-molecule" .venv/bin/python -m tests.lab
# The last ansible-core for Python 3.10 has no types on the methods that action plugins inherit.
MYPY_FLAGS = $(if $(wildcard .venv/lib/python3.10),--allow-untyped-calls --no-warn-unused-ignores)

.PHONY: help demo lab-down check simulate mutations check-docs test test-integration test-long test-molecule test-real test-vm bench bench-real bench-scale root

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / { printf "  make %-17s %s\n", $$1, $$2 }' Makefile
	@echo "All but check, simulate, mutations and check-docs need root, and use sudo to get it."

demo: root .venv/.lab ## Set up a simulated node of each vendor, and leave them running
	@$(AS_ROOT) .venv/bin/python -m tests.lab.demo

lab-down: root .venv/.lab ## Stop the demo's lab, or the one that ACCEL_LAB names
	@$(AS_ROOT) .venv/bin/python -m tests.lab down

check: .venv/.dev ## Linters, types and unit tests; no lab
	.venv/bin/ruff check .
	.venv/bin/ruff format --check .
	.venv/bin/mypy $(MYPY_FLAGS) & \
	ANSIBLE_LINT_SKIP_SCHEMA_UPDATE=1 .venv/bin/ansible-lint --offline --profile production; \
	wait $$!
	.venv/bin/pytest -q -n auto --maxprocesses 4 --dist worksteal tests/unit

simulate: .venv/.dev ## Seeded histories of runs and faults on a fleet in memory; HISTORIES=10000 from SEED=0
	@PYTHONPATH=collections .venv/bin/python -m tests.simulation --histories $(HISTORIES) --seed $(SEED)

mutations: .venv/.dev ## Break each safety rule in a copy of the source, and require that a unit test fails
	@.venv/bin/python -m tests.mutations

check-docs: .venv/.dev ## The plugins' and roles' documentation
	.venv/bin/antsibull-docs lint-collection-docs --plugin-docs --skip-rstcheck collections/ansible_collections/accel/nodes

test: root check check-docs test-integration test-molecule ## check, check-docs, test-integration and test-molecule

test-integration: root .venv/.dev ## The playbooks on lab nodes
	$(LAB_PYTEST) -n $(LABS) --dist loadfile tests/integration -m 'not long' $(if $(SCENARIO),-k '$(SCENARIO)')

test-long: root .venv/.dev ## The lab scenarios for which make test has no time
	$(LAB_PYTEST) -n $(LABS) --dist loadfile tests/integration -m long $(if $(SCENARIO),-k '$(SCENARIO)')

# The nodes and the API exist only in the lab's network, so Molecule runs in there.
test-molecule: root .venv/.dev ## Every role on a node of each vendor: converged, idempotent and verified
	@$(MOLECULE_LAB) down; \
	trap '$(MOLECULE_LAB) down' EXIT; trap 'exit 130' INT TERM HUP; \
	$(MOLECULE_LAB) up --profile ubuntu2204-mi210,ubuntu2204-h100-ib,ubuntu2204-910b; \
	$(MOLECULE_LAB) exec env MOLECULE_GLOB='molecule/*/molecule.yml' molecule test --no-command-borders

test-real: root .venv/.dev ## The main job on Debian 12's own kernels and NVIDIA driver; SCENARIO=debian13 for those of 13
	$(LAB_PYTEST) -x tests/real -k '$(or $(SCENARIO),debian12)'

test-vm: root .venv/.dev ## Real boots in a QEMU guest; SCENARIO=panic picks one
	$(LAB_PYTEST) tests/vm $(if $(SCENARIO),-k '$(SCENARIO)')

bench: root .venv/.lab ## A converged run and an audit against a ping, on NODES=8 lab nodes
	@$(AS_ROOT) .venv/bin/python -m tests.benchmarks.converged --nodes $(NODES)

bench-real: root .venv/.lab ## A kernel upgrade with NVIDIA's real module, built ahead and under the drain
	@$(AS_ROOT) .venv/bin/python -m tests.benchmarks.real_upgrade

bench-scale: root .venv/.lab ## The controller's cost at 1,000 and 5,000 recorded hosts, and a large report's memory
	@$(AS_ROOT) .venv/bin/python -m tests.benchmarks.scale

root:
ifdef AS_ROOT
	@echo "The lab creates namespaces and cgroups, so it needs root. Trying sudo."
	@sudo true || { echo "sudo did not work. Run make as root." >&2; exit 1; }
endif

.venv/bin/pip:
	@$(PYTHON) -c 'import ensurepip' 2>/dev/null || { \
		echo "Installing python3-venv, which needs root."; \
		$(APT) update || true; \
		$(APT) install -y --no-install-recommends python3-venv; }
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 10))' || { \
		echo "Python 3.10 or later is needed. Name one, as in: make PYTHON=python3.11" >&2; exit 1; }
	$(PYTHON) -m venv --clear .venv

.venv/.lab: requirements.txt requirements-dev.txt | .venv/bin/pip
	.venv/bin/pip install -q -r requirements.txt -c requirements-dev.txt py-rattler
	@touch $@

.venv/.dev: requirements.txt requirements-dev.txt | .venv/bin/pip
	.venv/bin/pip install -q -r requirements-dev.txt
	@touch $@ .venv/.lab
