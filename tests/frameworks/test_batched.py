import copy
import math
from dataclasses import dataclass

import numpy as np
import pytest
import torch
from doc_examples import python_example

from turbgen import P2S, Chain, Frame, Geometric, Sensor, StrengthRange, TurbgenError, Zernike
from turbgen.augment.batched import BatchedTurbulence
from turbgen.optics.cameras import CAMERAS
from turbgen.validation.contrast import otf_checks
from turbgen.validation.theory import Theory

pytestmark = pytest.mark.filterwarnings("ignore:.*outside the model's range")

NO_GPU = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
DEVICES = ["cpu", pytest.param("cuda", marks=[pytest.mark.cuda, NO_GPU])]
LONG_RANGE = P2S(CAMERAS["long-range-mwir"])
SHAPE = (70, 93)


@pytest.fixture(params=DEVICES)
def device(request):
    return torch.empty(0, device=request.param).device


def seeded(device, seed=0):
    return torch.Generator(device).manual_seed(seed)


def images_on(device, count=3, channels=2):
    return torch.rand((count, channels, *SHAPE), generator=seeded(device, 9), device=device)


@pytest.mark.parametrize(
    "simulator",
    [
        Geometric(),
        Geometric(literal=True, gamma=20),
        P2S(),
        LONG_RANGE,
        P2S(CAMERAS["flir-tau2"], diffraction=True),
        P2S(LONG_RANGE.optics, diffraction=False),
    ],
    ids=["geometric", "literal", "table3", "long-range", "undersampled", "no diffraction"],
)
def test_the_same_noise_gives_the_numpy_path_s_pixels(simulator, device):
    renderer = BatchedTurbulence(simulator).renderer(SHAPE, device)
    images = images_on(device)
    strengths = simulator.strength * np.array([1, 0.613, 0.05])
    noise = [np.random.default_rng(n).standard_normal(renderer.noise_shape, "f") for n in range(3)]

    rendered, shift_px = renderer(
        images, *(torch.tensor(np.float32(x), device=device) for x in (noise, strengths))
    )

    for n, strength in enumerate(strengths):
        image, rng = images[n].movedim(0, -1).cpu().numpy(), np.random.default_rng(n)
        if isinstance(simulator, P2S):
            frame = simulator.render(image, *simulator.draw_fields(SHAPE, rng), strength)
        else:
            frame = simulator.with_strength(strength)(image, rng)
        assert np.abs(shift_px[n].cpu().numpy() - frame.shift_px).max() < 1e-5
        assert np.abs(rendered[n].movedim(0, -1).cpu().numpy() - frame.image).max() < 3e-5


def test_the_geometric_field_has_each_sample_s_rms_at_the_border_too(device):
    gamma = torch.tensor([50.0, 150.0]).repeat(400)
    images = torch.zeros((800, 1, 64, 64), device=device)

    shift_px = BatchedTurbulence(Geometric())(images, gamma, seeded(device)).shift_px

    for first, rms_px in enumerate((0.5, 1.5)):
        power = shift_px[first::2].square()
        assert power.mean().sqrt().item() == pytest.approx(rms_px, rel=0.03)
        assert power[..., [0, -1], :].mean().sqrt().item() == pytest.approx(rms_px, rel=0.03)


@dataclass
class AsSimulator:
    module: BatchedTurbulence
    generator: torch.Generator

    def __call__(self, image, _rng, exact):
        batch = torch.tensor(image, device=self.generator.device)[None, None]
        images, shift_px, strength = self.module(batch, generator=self.generator)
        return Frame(images[0, 0].cpu().numpy(), shift_px[0].cpu().numpy(), strength.item())


def test_p2s_gives_fried_s_long_exposure_and_the_resolved_tilt_variance(device):
    module, theory = BatchedTurbulence(P2S()), Theory.of(P2S().optics)
    simulator = AsSimulator(module, seeded(device))

    checks = otf_checks(simulator, theory.long_exposure_otf, 96, None, short=False)
    shift_px = module(torch.zeros((600, 1, 64, 64), device=device), None, seeded(device)).shift_px

    assert len(checks) == 8
    assert [check for check in checks if not check.passed or check.tolerance > 0.03] == []
    expected = theory.tilt_variance_px2 * theory.tilt_share_on_pixels
    assert shift_px.square().mean().item() == pytest.approx(expected, rel=0.05)


@pytest.mark.parametrize("simulator", [Geometric(), LONG_RANGE], ids=["geometric", "p2s"])
class TestEachSimulator:
    def test_a_flat_field_stays_flat(self, simulator, device):
        flat = torch.full((2, 1, *SHAPE), 200, dtype=torch.uint8, device=device)
        assert torch.equal(BatchedTurbulence(simulator)(flat).images, flat)

    def test_the_generator_decides_and_samples_differ(self, simulator, device):
        module, images = BatchedTurbulence(simulator), images_on(device, 1).expand(2, -1, -1, -1)
        first, again, other = (module(images, None, seeded(device, n)).images for n in (1, 1, 2))
        assert torch.allclose(first, again, atol=1e-5)
        assert not torch.allclose(first, other, atol=1e-3)
        assert not torch.allclose(first[0], first[1], atol=1e-3)

    def test_the_gradient_is_the_transpose_of_the_render(self, simulator, device):
        module, images = BatchedTurbulence(simulator), images_on(device).requires_grad_()
        with torch.inference_mode():
            module(images.detach())
        probe, nudge = torch.randn((2, *images.shape), generator=seeded(device), device=device)

        (module(images, None, seeded(device)).images * probe).sum().backward()

        response = (module(nudge, None, seeded(device)).images * probe).sum()
        assert (images.grad * nudge).sum().item() == pytest.approx(response.item(), rel=1e-3)

    def test_no_value_is_read_back_to_the_host(self, simulator):
        # A meta tensor has no values, so any such read raises.
        images = torch.empty((2, 3, *SHAPE), device="meta")
        batch = BatchedTurbulence(Chain([simulator, Sensor()]))(images, [1.0, 2.0])
        assert batch.images.is_meta
        assert batch.images.shape == images.shape

    def test_autocast_and_copying_change_nothing(self, simulator, device):
        module, images = BatchedTurbulence(simulator), images_on(device)
        plain = module(images, None, seeded(device)).images
        with torch.autocast(device.type, torch.bfloat16):
            again = copy.deepcopy(module)(images, None, seeded(device)).images
        assert torch.allclose(again, plain, atol=1e-5)


def noisy_batch(device):
    """A grey frame as three channels and a colour one, each with a noisier sky and padding."""
    rng = np.random.default_rng(0)
    sky = np.arange(240)[:, None] < 100
    shared = np.where(sky, 50, 180) + np.where(sky, 6, 3) * rng.standard_normal((2, 1, 240, 300))
    frames = shared + np.array([0, 2])[:, None, None, None] * rng.standard_normal((2, 3, 240, 300))
    frames[..., 200:, :] = 114
    return torch.tensor(frames.round().astype(np.uint8), device=device)


@pytest.mark.parametrize(
    "sensor",
    [Sensor(), Sensor(noise_grey=5, fixed_pattern_grey=2, column_grey=1, sharpen=0.5)],
    ids=["measured", "stated"],
)
def test_the_sensor_adds_the_numpy_path_s_noise(sensor, device):
    chain, images = Chain([Geometric(sigma_b_px=1.5), sensor]), noisy_batch(device)

    def figures(image):
        """Noise, its fine part and its coloured part, in the sky, the road and the padding."""
        areas = [image[:, rows].astype(float) for rows in np.s_[:88, 112:188, 215:]]
        return [each.std() for a in areas for each in (a, np.diff(a), a[0] - a[1])]

    rendered = BatchedTurbulence(chain)(images, None, seeded(device)).images.cpu().numpy()

    for image, ours in zip(images.cpu().numpy(), rendered, strict=True):
        theirs = chain(image.transpose(1, 2, 0), np.random.default_rng(0)).image
        assert figures(ours) == pytest.approx(figures(theirs.transpose(2, 0, 1)), rel=0.05)


@pytest.mark.parametrize("shape", [(1, 3, 5), (3, 8, 8), (2, 9, 40)])
def test_the_sensor_leaves_tiny_and_constant_frames_alone(shape, device):
    flat = torch.full((2, *shape), 0.5, device=device, requires_grad=True)
    images = BatchedTurbulence(Chain([Geometric(), Sensor()]))(flat).images
    assert torch.allclose(images, flat, atol=1e-5)
    assert images.requires_grad


def test_a_batch_that_is_rendered_in_parts_keeps_its_order(monkeypatch):
    monkeypatch.setattr("turbgen.augment.batched._VALUES_AT_ONCE", 2 * 2 * 64 * 64)
    levels = torch.arange(5.0)[:, None, None, None].expand(-1, 1, 64, 64)

    batch = BatchedTurbulence(Geometric())(levels, [0, 100, 0, 0, 100])

    assert torch.allclose(batch.images, levels, atol=1e-5)
    assert (batch.shift_px.flatten(1).std(1) > 0).tolist() == [False, True, False, False, True]


MATMUL = torch.backends.cuda.matmul
WAYS_TO_TF32 = {
    "overall": lambda: torch.set_float32_matmul_precision("high"),
    "allow_tf32": lambda: setattr(MATMUL, "allow_tf32", True),
}
if hasattr(MATMUL, "fp32_precision"):
    WAYS_TO_TF32["fp32_precision"] = lambda: setattr(MATMUL, "fp32_precision", "tf32")


def precision_settings():
    try:
        overall = torch.get_float32_matmul_precision()
    except RuntimeError:  # It was set in two ways that disagree.
        overall = None
    return overall, getattr(MATMUL, "fp32_precision", None)


@pytest.mark.parametrize("way", WAYS_TO_TF32)
@pytest.mark.parametrize("simulator", [Geometric(), LONG_RANGE], ids=["geometric", "p2s"])
def test_tf32_changes_no_pixel_and_stays_as_the_caller_set_it(simulator, way, device):
    # Sides that are multiples of 8, as tensor cores like them.
    images = torch.rand((3, 2, 128, 160), generator=seeded(device, 9), device=device)
    module, before = BatchedTurbulence(simulator), precision_settings()
    exact = module(images, None, seeded(device))
    try:
        WAYS_TO_TF32[way]()
        chosen = precision_settings()
        batch = module(images, None, seeded(device))
        assert precision_settings() == chosen != before
    finally:
        torch.set_float32_matmul_precision("highest")
    # TF32 would err by about 1e-3. A GPU's scatter adds in any order, which errs by about 1e-6.
    assert (batch.images - exact.images).abs().max().item() < 2e-5
    assert (batch.shift_px - exact.shift_px).abs().max().item() < 2e-5


@pytest.mark.cuda
@NO_GPU
@pytest.mark.parametrize("camera", CAMERAS)
def test_sixteen_colour_frames_take_under_3_gb_of_a_gpu(camera):
    module = BatchedTurbulence(Chain([P2S(CAMERAS[camera], diffraction=True), Sensor()]))
    torch.cuda.reset_peak_memory_stats()
    held = torch.cuda.memory_allocated()

    images = module(torch.rand((16, 3, 512, 640), device="cuda")).images

    assert torch.cuda.max_memory_allocated() - held < 3e9
    assert images.mean().item() == pytest.approx(0.5, abs=0.01)


def test_a_range_gives_each_sample_its_own_strength():
    module = BatchedTurbulence(StrengthRange(simulator=Geometric(), low=25, high=150))
    strength = module(torch.zeros((500, 1, 8, 8)), generator=seeded("cpu")).strength
    assert 25 <= strength.min() < 30 < 145 < strength.max() <= 150


@pytest.mark.parametrize(
    ("simulator", "images", "strength", "message"),
    [
        (Zernike(), torch.zeros(1, 1, 8, 8), None, "not zernike"),
        (Chain([Sensor(), Geometric()]), torch.zeros(1, 1, 8, 8), None, r"not sensor\+geometric"),
        (Geometric(fps=30), torch.zeros(1, 1, 8, 8), None, "geometric's fps"),
        (Chain([P2S(), Sensor(jpeg_quality=80)]), torch.zeros(1, 1, 8, 8), None, "jpeg_quality"),
        (Geometric(), torch.zeros(1, 8, 8), None, r"\(B, C, H, W\)"),
        (Geometric(), torch.zeros(1, 1, 8, 8).long(), None, "int64"),
        (Geometric(), torch.zeros(2, 1, 8, 8), [1, 2, 3], "one strength or 2"),
        (Geometric(), torch.zeros(1, 1, 8, 8), math.nan, "from 0 to"),
        (P2S(), torch.zeros(2, 1, 8, 8), [1, 3], "from 0 to 2"),
    ],
)
def test_bad_input_is_named(simulator, images, strength, message):
    with pytest.raises(TurbgenError, match=message):
        BatchedTurbulence(simulator)(images, strength)


def test_the_manual_s_example_runs():
    names = {}
    exec(python_example("docs/batched.md", "Use"), names)
    assert names["batch"].images.shape == names["images"].shape
    assert not torch.equal(names["batch"].images, names["images"])
