"""The same as `python -m turbgen.detectors rtmdet`."""

from turbgen.detectors.__main__ import main

if __name__ == "__main__":
    main("rtmdet")
