import shutil

import pytest
from evaluation.blob_scenes import PROFILE, REPOSITORY, turbgen

from turbgen.benchmark.fingerprint import SHIPPED_CODE, code_digest
from turbgen.benchmark.length import Forecast, planned_steps
from turbgen.benchmark.overrides import adjusted
from turbgen.benchmark.plan import plan_from_profile
from turbgen.benchmark.profile import SHIPPED_PROFILES, DetectorSettings, Profile, read_profile
from turbgen.errors import TurbgenError


@pytest.mark.parametrize("path", sorted(SHIPPED_PROFILES.glob("*.toml")), ids=str)
def test_shipped_profiles_plan_and_name_adapters_that_exist(path):
    plan = plan_from_profile(read_profile(path.stem))
    assert {"clean", "geometric", "zernike", "p2s"} <= plan.tests.keys()
    assert all(code_digest(job.detector) for job in plan.jobs)
    assert bool(plan.profile.caveat) == (path.stem != "paper")
    assert (plan.profile.boxes == "keep") == (path.stem in ("paper", "one-gpu"))
    assert plan.notes() == []


def test_the_paper_profile_is_table_4():
    jobs = plan_from_profile(read_profile("paper")).jobs
    assert [(job.detector.label, job.detector.epochs, len(job.train_sets)) for job in jobs] == [
        (label, epochs, sets)
        for label, epochs in [("RTMDet-x", 300), ("DINO-4scale", 36), ("YOLOv8-x", 500)]
        for sets in (1, 5)
    ]
    assert {job.detector.weights for job in jobs} == {"coco"}


def test_the_smoke_profile_needs_no_download():
    detectors = read_profile("smoke").detectors
    assert {name: one.weights for name, one in detectors.items()} == dict.fromkeys(
        ["rtmdet", "dino", "yolov8"], "random"
    )


def test_changing_the_paper_profile_marks_it_as_not_comparable():
    settings = {"steps": 1, "weights": "random"}
    profile = adjusted(read_profile("paper"), **settings)
    assert "--steps" in profile.caveat
    assert {(one.steps, one.epochs) for one in profile.detectors.values()} == {(1, None)}


def test_with_steps_the_clean_arm_is_the_control():
    arms = ("clean", "turbulent", "control")
    profile = adjusted(read_profile("smoke"), detectors=("dino",), arms=arms)
    assert [job.arm for job in plan_from_profile(profile).jobs] == ["clean", "turbulent"]


def test_a_profile_from_notepad_reads_the_same(tmp_path):
    path = tmp_path / "mine.toml"
    path.write_text(PROFILE)
    plain = read_profile(str(path))
    path.write_text(PROFILE, "utf-8-sig", newline="\r\n")
    assert read_profile(str(path)) == plain


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("steps = 4", "step = 4", "unknown field `step`"),
        ("steps = 4", "steps = 0", ">= 1"),
        ("steps = 4", "steps = ", "line 12"),
        ("detectors.blob", 'detectors."../blob"', "matching regex"),
        ("detectors.blob", "detectors.sets", "is taken"),
        ("on_the_fly.mine", "on_the_fly.control", "built in"),
        ("on_the_fly.mine", "simulators.zernike", "built in"),
        ("[on_the_fly.mine]", "[arm.typo]\n[on_the_fly.mine]", "needs `like`"),
        ("[on_the_fly.mine]", "[arm.blur]\nlike = 'clean'\n[on_the_fly.mine]", "already an arm"),
        ("p = 0.5", "p = 0.5\nseeds = [1]", "unknown field `seeds`"),
        ("p = 0.5", "[simulators.x]\nname = 'geometric'\nseeds = [1]", "no parameter 'seeds'"),
        ("steps = 4", "epochs = 4\nstart = { steps = 9 }", "need steps"),
        pytest.param("p = 0.5", "p = " + "[" * 9000 + "]" * 9000, "more than 16", id="lists"),
        pytest.param("p = 0.5", "p." * 9000 + "p = 1", "more than 16", id="dots"),
        pytest.param("p = 0.5", "p." * 20 + "p = 1", "more than 16", id="tables"),
        pytest.param("p = 0.5", "#" * 2**16, "larger than 64 KiB", id="size"),
    ],
)
def test_a_bad_profile_names_its_fault(tmp_path, old, new, message):
    path = tmp_path / "mine.toml"
    path.write_text(PROFILE.replace(old, new))
    with pytest.raises(TurbgenError, match=message):
        plan_from_profile(read_profile(str(path)))


@pytest.mark.parametrize(
    ("name", "text", "counts"),
    [
        ("adapter.py", "import helper  # Layout and comments are free.\n\n", False),
        ("other_adapter.py", "import helper; x = 2", False),
        ("adapter.py", "import helper; x = 2", True),
        ("deep.py", "CONFIG = 'net.yaml'; x = 2", True),
        ("net.yaml", "layers: 2", True),
        ("listed.txt", "2", True),
    ],
)
def test_what_counts_as_a_changed_adapter(tmp_path, name, text, counts):
    files = {
        "adapter.py": "import helper",
        "helper.py": "def train():\n    from deep import CONFIG",
        "deep.py": "CONFIG = 'net.yaml'",
        "net.yaml": "layers: 1",
        "listed.txt": "1",
    }
    for file, content in files.items():
        (tmp_path / file).write_text(content)
    adapter, listed = str(tmp_path / "adapter.py"), str(tmp_path / "listed.txt")
    detector = DetectorSettings(adapter=adapter, weights="random", depends_on=(listed,))
    before = code_digest(detector)
    (tmp_path / name).write_text(text)
    assert (code_digest(detector) != before) == counts


def digest_of_adapter(adapter):
    return code_digest(DetectorSettings(adapter=str(adapter), weights="random"))


def test_an_adapters_digest_is_the_same_in_every_python(tmp_path):
    """Python 3.12 changed how f-strings are parsed and unparsed, and gave nodes new fields."""
    code = """
class A:
    def f(self, w, *, x=1.5):
        return f"{x!r:>{w}} {'γ'} {x=}" "tail", u"\\n", b"b", (lambda: ...)
"""
    (tmp_path / "adapter.py").write_text(code, "utf-8")
    assert digest_of_adapter(tmp_path / "adapter.py")[:16] == "1c6e082c817e5d2b"


@pytest.mark.parametrize(
    ("pattern", "changes"),
    [
        ("ultralytics/training.py", {"yolov8"}),
        ("ultralytics/*.yaml", {"yolov8"}),
        ("mmdet/training.py", {"rtmdet", "dino"}),
        ("dino.py", {"dino"}),
        ("prediction.py", {"yolov8", "rtmdet", "dino"}),
    ],
)
def test_a_shipped_detector_depends_on_its_own_code_only(tmp_path, monkeypatch, pattern, changes):
    copy = shutil.copytree(SHIPPED_CODE, tmp_path / "detectors")
    monkeypatch.setattr("turbgen.benchmark.fingerprint.SHIPPED_CODE", copy)
    names = ("yolov8", "rtmdet", "dino")
    adapters = [(n, a) for n in names for a in (n, REPOSITORY / f"scripts/adapters/{n}.py")]
    before = [digest_of_adapter(adapter) for _, adapter in adapters]
    for path in copy.glob(pattern):
        path.write_text(path.read_text("utf-8") + "\nchanged: 1\n", "utf-8")
    for (name, adapter), old in zip(adapters, before, strict=True):
        assert (digest_of_adapter(adapter) != old) == (name in changes), adapter


def test_the_papers_plan_counts_its_steps_in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("TURBGEN_SOURCE", raising=False)
    plan = turbgen("benchmark", "--profile", "paper", "--plan").stdout
    assert "dino, turbulent, seed 0: 36 epochs (6,480 steps)" in plan  # 5 × 72 frames, in twos
    assert f"as --source, about: {(300 + 36 + 500) * 6 * 9670 // 2:,} training steps" in plan
    assert (
        "Total: 120,000 training" in turbgen("benchmark", "--profile", "one-gpu", "--plan").stdout
    )
    empty = turbgen("benchmark", "--profile", "paper", "--plan", "--source", tmp_path)
    assert (empty.exit_code, empty.stdout) == (1, "") and str(tmp_path) in empty.stderr
    assert not list(tmp_path.iterdir())


def test_an_adapter_inherits_nothing_from_the_smoke_profile(monkeypatch):
    plans = []
    monkeypatch.setattr("turbgen.cli.benchmark.outline", lambda i: plans.append(i.sets.plan) or [])
    turbgen("benchmark", "--adapter", "yolov8", "--weights", "random", "--epochs", 3, "--plan")
    profile = plans[0].profile
    assert (profile.name, profile.limit, profile.caveat, profile.parallel) == (
        "yolov8",
        None,
        "",
        1,
    )


def test_steps_follow_the_batch_and_the_gpus():
    options = ("--batch", "9", "--batch=4")
    detector = DetectorSettings(adapter="yolov8", weights="random", epochs=3, train_options=options)
    profile = Profile(name="x", detectors={"y": detector}, arms=("clean", "blur"))
    jobs = plan_from_profile(profile).jobs
    steps = {job.arm: planned_steps(job, frames=10, gpus=2) for job in jobs}
    assert steps == {"clean": 3 * 2, "turbulent": 3 * 7, "control": 21, "blur": 21}


def test_a_run_forecasts_its_length_once_it_has_been_timed():
    jobs = plan_from_profile(read_profile("one-gpu")).jobs
    said, now = [], [0.0]
    forecast = Forecast(dict.fromkeys(jobs, 20_000), 1, said.append, clock=lambda: now[0])
    for now[0], step in [(100, 1), (101, 5), (110, 41), (120, 81)]:
        forecast.reached(jobs[0], step, 20_000)
    assert said == [
        "rtmdet, clean, seed 0: 0.25 s a step, about 83 min to go. "
        "At this pace all training takes 8 h."
    ]


def test_the_camera_sets_labels_follow_whatever_the_profile_says():
    profile = adjusted(read_profile("paper"), tests=("p2s", "camera", "table2"))
    tests = plan_from_profile(profile).tests
    assert [test.boxes for test in tests.values()] == ["keep", "follow", "keep"]
    assert tests["table2"].simulator.optics.cn2 == 1e-15
