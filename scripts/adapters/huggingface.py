"""The same as `python -m turbgen.detectors huggingface`."""

from turbgen.detectors.__main__ import main

if __name__ == "__main__":
    main("huggingface")
