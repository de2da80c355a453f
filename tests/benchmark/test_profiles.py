import pytest
from evaluation.blob_scenes import PROFILE

from turbgen.benchmark.adapter import code_digest
from turbgen.benchmark.plan import plan_from_profile
from turbgen.benchmark.profile import SHIPPED_PROFILES, Detector, adjusted, read_profile
from turbgen.errors import TurbgenError


@pytest.mark.parametrize("path", sorted(SHIPPED_PROFILES.glob("*.toml")), ids=str)
def test_shipped_profiles_plan_and_name_adapters_that_exist(path):
    plan = plan_from_profile(read_profile(path.stem))
    assert {"clean", "geometric", "zernike", "p2s"} <= plan.tests.keys()
    assert all(code_digest(job.detector) for job in plan.jobs)
    assert bool(plan.profile.caveat) == (path.stem != "paper")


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
    profile = adjusted(read_profile("paper"), adapter=None, detectors=(), settings=settings)
    assert "--steps" in profile.caveat
    assert {(one.steps, one.epochs) for one in profile.detectors.values()} == {(1, None)}


def test_with_steps_the_clean_arm_is_the_control():
    arms = ("clean", "turbulent", "control")
    profile = adjusted(
        read_profile("smoke"), adapter=None, detectors=("dino",), settings={}, arms=arms
    )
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
    detector = Detector(adapter=adapter, weights="random", depends_on=(listed,))
    before = code_digest(detector)
    (tmp_path / name).write_text(text)
    assert (code_digest(detector) != before) == counts
