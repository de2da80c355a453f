"""Render under other libraries, threads and instruction sets, and compare the pixel hashes.

    python scripts/same_pixels.py [--this-environment] [--source FLIR_ADAS_v2]

It makes a temporary environment with the oldest OpenCV, NumPy, SciPy and Numba, unless told to
keep to this one. The exit status is 1 if any hash differs.
"""

import argparse
import hashlib
import os
import platform
import subprocess
import sys
import tempfile
import venv
from dataclasses import replace
from pathlib import Path

ROOT = Path(__file__).parents[1]
RELEASES = {
    "oldest": [
        "numpy==2.0.2",
        "scipy==1.13.1",
        "numba==0.61.2",
        "opencv-python-headless==4.10.0.84",
    ],
}
SETTINGS = {
    "one BLAS thread": {},
    "two BLAS threads": {"OPENBLAS_NUM_THREADS": "2"},
}
WITHOUT_AVX = {
    "NPY_DISABLE_CPU_FEATURES": "AVX F16C FMA3 AVX2 X86_V3",
    "OPENCV_CPU_DISABLE": "AVX,AVX2,FMA3,FP16,AVX512F,AVX512-SKX",
    "JSIMD_FORCESSE2": "1",
    "NUMBA_CPU_NAME": "generic",
    "NUMBA_CPU_FEATURES": "",
    "OPENBLAS_CORETYPE": "NEHALEM",
    "GLIBC_TUNABLES": "glibc.cpu.hwcaps=-AVX2,-FMA,-AVX",
}
if platform.machine() == "x86_64":
    SETTINGS["no AVX, AVX2 or FMA"] = WITHOUT_AVX


def print_hashes(source: Path | None) -> None:
    """A line about the libraries, then one for each simulator."""
    import cv2
    import numba
    import numpy as np
    import scipy
    from numpy._core._multiarray_umath import __cpu_features__ as numpy_features

    from turbgen import P2S, Chain, Geometric, Range, Sensor, StrengthRange, Zernike
    from turbgen.demo.source import demo_scene
    from turbgen.optics.cameras import CAMERAS
    from turbgen.sources.images import read_image
    from turbgen.sources.source import Source

    versions = ", ".join(f"{m.__name__} {m.__version__}" for m in (cv2, np, scipy, numba))
    simd = numpy_features.get("X86_V3", numpy_features.get("AVX2")), cv2.checkHardwareSupport(11)
    print(f"{versions}; AVX2 in NumPy and OpenCV: {simd}")
    grey = demo_scene().image
    noise = np.random.default_rng(0).integers(0, 256, (131, 203, 3), np.uint16)
    images = [grey, grey[:131, :203, None] * np.uint16(256) + noise]
    if source:
        dataset = Source(source).read("test")
        images += [read_image(Path(dataset.images, f.pixel_file)) for f in dataset.frames[::40]]
    simulators = [Geometric(), Geometric(literal=True, sigma_d_px=5**0.5)]
    simulators += [
        kind(optics, diffraction=True) for kind in (Zernike, P2S) for optics in CAMERAS.values()
    ]
    simulators.append(StrengthRange(simulator=P2S(), low=1, high=8))
    stated = Sensor(noise_grey=5, fixed_pattern_grey=1, column_grey=1, sharpen=1, jpeg_quality=80)
    simulators += [Chain([P2S(), Sensor()]), Chain([Geometric(), stated])]
    far = Range(source_range_m=1000, range_m=2700, extinction_per_km=0.2)
    simulators += [Chain([far, P2S(diffraction=each), Sensor()]) for each in (True, False)]
    bounded = replace(CAMERAS["long-range-mwir"], outer_scale_m=5)
    simulators += [Geometric(fps=30), P2S(bounded, fps=30, exposure_s=0.01, diffraction=False)]
    for simulator in simulators:
        rng = np.random.default_rng(1)
        stills = (simulator(image, rng) for image in images)
        frames = simulator.film(images, rng, first=10_000) if simulator.fps else stills
        pixels = b"".join(frame.image.tobytes() for frame in frames)
        print(hashlib.sha256(pixels).hexdigest(), simulator.recipe())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--this-environment", action="store_true")
    parser.add_argument("--source", type=Path)
    parser.add_argument("--hashes", action="store_true", help="only print this process's hashes")
    arguments = parser.parse_args()
    if arguments.hashes:
        return print_hashes(arguments.source)

    with tempfile.TemporaryDirectory() as scratch:
        runs = [(name, sys.executable, variables) for name, variables in SETTINGS.items()]
        for name, pins in {} if arguments.this_environment else RELEASES.items():
            venv.create(Path(scratch, name), with_pip=True)
            python = str(Path(scratch, name, "bin", "python"))
            subprocess.run(
                [python, "-m", "pip", "install", "-q", "--no-compile", ROOT, *pins], check=True
            )
            runs.append((name, python, {}))
        reference, differs = None, False
        for name, python, variables in runs:
            source = ["--source", arguments.source] if arguments.source else []
            environment = os.environ | {"OPENBLAS_NUM_THREADS": "1"} | variables
            command = [python, __file__, "--hashes", *source]
            about, *hashes = subprocess.check_output(
                command, env=environment, text=True
            ).splitlines()
            reference = reference or hashes
            changed = [line for line in hashes if line not in reference]
            print(f"{name} ({about}): {len(hashes) - len(changed)} of {len(hashes)} equal")
            print(*changed, sep="\n", end="\n" if changed else "", flush=True)
            differs |= bool(changed)
    sys.exit(differs)


if __name__ == "__main__":
    main()
