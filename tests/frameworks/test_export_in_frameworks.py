import pytest
from evaluation.blob_scenes import render_clean, turbgen, write_source

from turbgen.sets.verify import verify_set


@pytest.fixture
def exported(tmp_path):
    sets = sorted(
        render_clean(write_source(tmp_path / "source"), tmp_path / "sets").glob("*-clean")
    )
    assert turbgen("export", *sets, "--out", tmp_path / "yolo").exit_code == 0
    return sets, tmp_path / "yolo"


def test_ultralytics_reads_and_caches_an_export_and_the_sets_stay_whole(
    exported, tmp_path, monkeypatch
):
    sets, out = exported
    monkeypatch.setenv("YOLO_CONFIG_DIR", str(tmp_path))
    monkeypatch.setenv("YOLO_OFFLINE", "1")
    from ultralytics.data import YOLODataset, utils

    monkeypatch.setattr(utils, "check_font", lambda font: None)  # It would download one.
    data = utils.check_det_dataset(str(out / "data.yaml"), autodownload=False)
    dataset = YOLODataset(data["train"], data=data, imgsz=64, cache="disk", augment=False)
    assert data["names"] == {0: "person", 1: "car"}
    assert [label["cls"].ravel().tolist() for label in dataset.labels] == [[0, 1]] * 9
    assert dataset[0]["bboxes"].shape == (2, 4)
    assert len(list(out.rglob("*.npy"))) == 9
    assert all(verify_set(folder).ok for folder in sets)
    assert turbgen("export", *sets, "--out", out).exit_code == 0
    assert not [*out.rglob("*.npy"), *out.rglob("*.cache")]
