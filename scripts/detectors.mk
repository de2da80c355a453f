DETECTOR_BIN := .venv-detectors/bin
DETECTORS := .venv-detectors/.installed
DETECTOR_REQUIREMENTS := scripts/detector-requirements.txt
PROFILE ?= smoke

.PHONY: detectors test-detectors test-install test-tutorial test-slow gpu-check benchmark

detectors: $(DETECTORS)

test-detectors: $(DETECTORS)
	$(DETECTOR_BIN)/pytest tests/frameworks -m "not slow and not install"

test-install: $(DETECTORS)
	$(DETECTOR_BIN)/pytest tests/frameworks/test_pip_install.py

test-tutorial: $(DETECTORS)
	$(DETECTOR_BIN)/pytest tests/frameworks -m tutorial

gpu-check: $(DETECTORS)
	$(DETECTOR_BIN)/python scripts/gpu_check.py

test-slow: $(DETECTORS)
	$(DETECTOR_BIN)/pytest tests/frameworks -m slow

# SOURCE and PROFILE reach the shell as variables, so a path stays text whatever it holds.
unexport SOURCE PROFILE
benchmark: export BENCHMARK_SOURCE := $(value SOURCE)
benchmark: export BENCHMARK_PROFILE := $(value PROFILE)
benchmark: $(CORE) $(DETECTORS)
	$(BIN)/turbgen benchmark --python $(DETECTOR_BIN)/python --profile "$$BENCHMARK_PROFILE" \
		$(if $(value SOURCE),--source "$$BENCHMARK_SOURCE") $(ARGS)

# ultralytics, mmengine and TrackEval pull in OpenCV's GUI build, which needs libGL and overwrites
# the files of the headless build. So it is removed, and the headless one is put back.
$(DETECTORS): $(DETECTOR_REQUIREMENTS) setup.cfg
	$(PYTHON) -m venv .venv-detectors
	$(DETECTOR_BIN)/pip install --quiet -r $(DETECTOR_REQUIREMENTS) \
		-e ".[ultralytics,mmdet,huggingface]"
	$(DETECTOR_BIN)/pip uninstall --quiet --yes opencv-python
	$(DETECTOR_BIN)/pip install --quiet --force-reinstall --no-deps \
		--constraint $(DETECTOR_REQUIREMENTS) opencv-python-headless
	$(DETECTOR_BIN)/python -c "import cv2, torchvision, turbgen"
	touch $@
