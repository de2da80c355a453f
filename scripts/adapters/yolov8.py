"""The same as `python -m turbgen.detectors yolov8`."""

from turbgen.detectors.__main__ import main

if __name__ == "__main__":
    main("yolov8")
