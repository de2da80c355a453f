"""The same as `python -m turbgen.detectors dino`."""

from turbgen.detectors.__main__ import main

if __name__ == "__main__":
    main("dino")
