PYTHON ?= python3
BIN := .venv/bin
CORE := .venv/.installed
DEV := .venv/.installed-dev

.PHONY: demo install test test-long lint speed same-pixels
.DELETE_ON_ERROR:

demo: $(CORE)
	$(BIN)/turbgen demo

install: $(CORE)

# Two test workers, each with threads for every core, would spend their time waiting for each other.
test test-long: export OMP_NUM_THREADS := 1

test: $(DEV)
	$(BIN)/pytest -n 2 -m "not slow"

test-long: $(DEV)
	$(BIN)/pytest -n 2 -m slow

same-pixels: $(CORE)
	$(BIN)/python scripts/same_pixels.py $(ARGS)

lint: $(DEV)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

$(CORE): setup.cfg
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet -e ".[report]"
	touch $@

$(DEV): $(CORE)
	$(BIN)/pip install --quiet -e ".[dev]"
	touch $@

include scripts/detectors.mk

.venv-detectors/.installed-peers: $(DETECTORS) scripts/speed/requirements.txt
	$(DETECTOR_BIN)/pip install --quiet -r scripts/speed/requirements.txt -c $(DETECTOR_REQUIREMENTS)
	touch $@

speed: .venv-detectors/.installed-peers
	$(DETECTOR_BIN)/python scripts/speed $(ARGS)
