"""``turbgen fit-p2s``."""

from functools import partial
from importlib.util import find_spec
from pathlib import Path

import click
import numpy as np
from tqdm import tqdm

from turbgen.errors import TurbgenError
from turbgen.simulators.p2s_model import model_from_bytes


@click.command(context_settings={"show_default": True})
@click.option("--out", "-o", type=click.Path(dir_okay=False, path_type=Path), default="p2s.npz")
@click.option("--d-over-r0", type=click.FloatRange(1, 12), default=8.0, help="Fit from 0 to this.")
@click.option("--components", type=click.IntRange(1, 1089), default=160, help="Size of the basis.")
@click.option("--samples", type=click.IntRange(100, 10**6), default=150_000, help="Exact PSFs.")
@click.option("--steps", type=click.IntRange(20), default=30_000)
@click.option("--seed", type=click.IntRange(0), default=0)
def fit_p2s(
    out: Path, d_over_r0: float, components: int, samples: int, steps: int, seed: int
) -> None:
    """Fit the PSF basis and network of P2S, and report their error on fresh coefficients.

    The defaults made the model that turbgen ships. Use the file with --p2s-model.
    """
    if out.exists():
        raise TurbgenError(f"{out} exists, and sets may depend on it. Choose another --out.")
    if not find_spec("torch"):
        raise TurbgenError('Fitting needs torch. In the checkout, run: pip install ".[torch]"')
    from turbgen.simulators import p2s_fit

    out.parent.mkdir(parents=True, exist_ok=True)
    fitted = p2s_fit.fit_p2s(
        d_over_r0=d_over_r0,
        components=components,
        samples=samples,
        steps=steps,
        seed=seed,
        progress=partial(tqdm, desc="Fitting", disable=None),
    )
    out.write_bytes(fitted.to_bytes())
    model, rng = model_from_bytes(out.read_bytes()), np.random.default_rng([seed, 1])
    click.echo(f"Wrote {out}. Relative L2 error of its PSFs:\nD/r0  median  90th percentile")
    for strength in range(int(d_over_r0) + 1):
        median, high = np.quantile(model.errors(strength, rng), [0.5, 0.9])
        click.echo(f"{strength:4}  {median:6.1%}  {high:6.1%}")
