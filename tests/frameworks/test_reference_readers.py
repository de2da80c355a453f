"""Generated sources mean to turbgen what they mean to their formats' own tools."""

from pathlib import Path

import numpy as np
import pytest
import trackeval
import yaml
from labelled_frames import NAMES, random_frames, read_source, write_frames, write_text, write_yolo
from tiny_sources import succeed

from turbgen.labels.label import decode_labels

LAYOUTS = ["images/{}", "{}/images", "{}", "a/images/b/images/{}"]
PLACES = ["beside", "absolute", "working folder", "datasets"]
ENTRIES = ["folder", "folders", "list", "link"]


def write_tree(top, seed):
    """A data.yaml in ``top``, the working folder. Any two choices meet within 16 seeds."""
    rng = np.random.default_rng(seed)
    place, entry = PLACES[seed % 4], ENTRIES[seed // 4 % 4]
    layout = LAYOUTS[(seed + seed // 4) % 4]
    root = {"beside": top, "datasets": top / "datasets/own"}.get(place, top / "own")
    fields = {"names": dict(enumerate(NAMES)) if rng.integers(2) else NAMES}
    if place != "beside":
        fields["path"] = str(root) if place == "absolute" else "own"
    for split in ("train", "val"):
        folder, listed = layout.format(split), []
        store = top / "store" if entry == "link" else root
        for part in ("x", "y/z"):
            images = store / folder / part
            frames = random_frames(int(rng.integers(10**6)), 3)
            frames = {stem.replace(" ", ""): frame for stem, frame in frames.items()}
            write_yolo(images, Path("/labels/".join(f"{images}/".rsplit("/images/", 1))), frames)
            listed += [f"./{folder}/{part}/{stem}.png" for stem in frames]
        fields[split] = [f"{folder}/x", f"{folder}/y"] if entry == "folders" else folder
        if entry == "list":
            fields[split] = write_text(root / f"{split}.txt", "\n".join(listed[1:])).name
        if entry == "link":
            (root / folder).parent.mkdir(parents=True, exist_ok=True)
            (root / folder).symlink_to(store / folder)
        if place != "beside":  # Another dataset, where the entries lead if `path` is ignored.
            write_frames(top / folder / "x", {"decoy": (20, 20, [])})
    return write_text(top / "data.yaml", yaml.safe_dump(fields))


@pytest.mark.parametrize("seed", range(16))
def test_a_data_yaml_gives_the_frames_and_boxes_that_ultralytics_loads(tmp_path, monkeypatch, seed):
    monkeypatch.setenv("YOLO_CONFIG_DIR", str(tmp_path))
    monkeypatch.setenv("YOLO_OFFLINE", "1")
    from ultralytics.data import YOLODataset, utils

    path = write_tree(top := tmp_path / "top", seed)
    monkeypatch.chdir(top)
    monkeypatch.setattr(utils, "check_font", lambda font: None)  # It would download one.
    monkeypatch.setattr(utils, "DATASETS_DIR", top / "datasets")
    data = utils.check_det_dataset(str(path), autodownload=False)

    for ours, theirs in (("train", "train"), ("test", "val")):
        dataset = read_source(path, ours)
        frames = {(dataset.images / frame.pixel_file).resolve(): frame for frame in dataset.frames}
        loaded = YOLODataset(data[theirs], data=data, imgsz=32, augment=False).labels
        assert dataset.classes == tuple(data["names"].values())
        assert sorted(frames) == sorted(Path(each["im_file"]).resolve() for each in loaded)
        for each in loaded:
            labels = decode_labels(frames[Path(each["im_file"]).resolve()].labels)
            boxes = each["bboxes"] * np.tile(each["shape"][::-1], 2)
            boxes[:, :2] -= boxes[:, 2:] / 2
            wanted = np.hstack([each["cls"] + 1, boxes])
            read = np.reshape([(x.category_id, *x.bbox) for x in labels], (-1, 5))
            assert read == pytest.approx(wanted, abs=0.011)


def write_video(video, rng, *, is_named):
    """Tracks in lanes of their own, some past the edge. Returns a poor tracker's rows."""
    length, truth, found = 6, [], []
    write_frames(video / "img1", {f"{n:06d}": (60, 200, []) for n in range(1, length + 1)})
    kinds = [(1, 1), (1, 1), (1, 1), (0, 1), (0, 2), (0, 7), (0, 12), (0, 3), (1, 3), (1, 7)]
    for track, (counts, kind) in enumerate(rng.permutation(kinds).tolist(), 1):
        start = rng.choice([-14, 10, 45])
        for frame in range(1, length + 1):
            box = np.array([start + frame, 19 * track - 15, 24, 12])
            truth.append([frame, track, *box, counts, kind, 1])
            if rng.random() < 0.85:
                switched = track + 20 * (frame > 3 and track % 3 == 0)
                found.append(
                    [frame, switched, *(box + rng.normal(0, 1, 4)).round(2), 1, -1, -1, -1]
                )
    write_text(video / "gt/gt.txt", as_text(truth))
    write_text(video / "seqinfo.ini", f"[Sequence]\nframeRate=25\nseqLength={length}\n")
    if is_named:
        write_text(video / "gt/labels.txt", "\n".join(f"kind {n}" for n in range(12, 0, -1)))
    return found


def as_text(rows):
    return "".join(",".join(map(str, row)) + "\n" for row in rows)


def trackeval_scores(video, found, trackers):
    write_text(trackers / f"poor/data/{video.name}.txt", as_text(found))
    dataset = trackeval.datasets.MotChallenge2DBox(
        {
            "GT_FOLDER": str(video.parent),
            "TRACKERS_FOLDER": str(trackers),
            "SEQ_INFO": {video.name: None},
            "SKIP_SPLIT_FOL": True,
            "PRINT_CONFIG": False,
        }
    )
    raw = dataset.get_raw_seq_data("poor", video.name)
    data = dataset.get_preprocessed_seq_data(raw, "pedestrian")
    metrics = trackeval.metrics.HOTA(), trackeval.metrics.CLEAR(), trackeval.metrics.Identity()
    return {k: np.mean(v) for metric in metrics for k, v in metric.eval_sequence(data).items()}


@pytest.mark.parametrize("seed", range(6))
def test_trackeval_scores_a_source_and_its_clean_export_alike(tmp_path, seed):
    source = tmp_path / "source/video"
    found = write_video(source, np.random.default_rng(seed), is_named=seed % 3 == 2)
    succeed("make-test", "--sim", "clean", "--source", source, "--out", tmp_path)
    succeed("export", tmp_path / "test-clean", "--format", "mot", "--out", tmp_path / "mot")
    [export] = (tmp_path / "mot/test").iterdir()

    wanted = trackeval_scores(source, found, tmp_path / "trackers")
    assert 0.2 < wanted["HOTA"] < 0.9
    assert trackeval_scores(export, found, tmp_path / "trackers") == pytest.approx(wanted)
