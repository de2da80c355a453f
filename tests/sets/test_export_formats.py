import json

import pytest
import yaml
from labelled_frames import NAMES, random_frames, read_source, write_frames, write_text
from tiny_sources import edit_json, fail, invoke, snapshot, succeed, write_coco

from turbgen.labels.label import decode_labels
from turbgen.sets.export import hub
from turbgen.sets.reader import read_set
from turbgen.sources.source import Source

NUMBERS = [10, 12, 14, 20]


def make_set(root, *options, seed=0, change=lambda coco: None):
    """One video with a gap in it. Its boxes have followed a warp, so they are not whole pixels."""
    frames = random_frames(seed, size=(60, 40))
    write_frames(root / "source", frames)
    coco = {
        "categories": [{"id": i, "name": f"{name} <&é"} for i, name in enumerate(NAMES)],
        "images": [
            {"id": stem, "file_name": f"{stem}.png", "video_id": "../v", "frame_id": number}
            for stem, number in zip(frames, NUMBERS, strict=True)
        ],
        "annotations": [
            {"image_id": stem, "category_id": c, "bbox": box, "track_id": 5 + t, "iscrowd": t == 1}
            for stem, (_, _, boxes) in frames.items()
            for t, (c, *box) in enumerate(boxes)
        ],
    }
    edit_json(write_text(root / "source/coco.json", json.dumps(coco)), change)
    succeed("make-test", "--sim", "geometric", "--source", root / "source", "--out", root, *options)
    return root / "test-geometric"


def labels_in(path):
    dataset = Source(path).read("test")
    return dataset.classes, [decode_labels(frame.labels) for frame in dataset.frames]


@pytest.mark.parametrize("seed", range(3))
def test_every_export_reads_back_with_the_same_boxes(tmp_path, seed):
    folder = make_set(tmp_path, "--fps", 30, seed=seed)
    classes, frames = labels_in(folder)
    # Each export takes the place of the one before.
    for layout, inner in {"yolo": "", "voc": folder.name, "hub": folder.name, "mot": ""}.items():
        succeed("export", folder, "--format", layout, "--out", tmp_path / "export")
        read_classes, read_frames = labels_in(tmp_path / "export" / inner)

        assert read_classes == classes
        for labels, read in zip(frames, read_frames, strict=True):
            kept = [x for x in labels if not (x.iscrowd and layout == "yolo")]
            assert [(x.category_id, x.bbox, x.iscrowd) for x in read] == [
                (x.category_id, pytest.approx(x.bbox, abs=1e-6), x.iscrowd) for x in kept
            ]
            if layout in ("mot", "hub"):
                assert [x.track_id for x in read] == [x.track_id for x in labels]
    assert {path.name for path in (tmp_path / "export").iterdir()} == {
        "export.json",
        "seqmaps",
        "test",
    }


def test_mot_numbers_frames_from_one_at_the_rate_of_those_that_are_there(tmp_path):
    folder = make_set(tmp_path, "--fps", 30)
    done = invoke("export", folder, "--format", "mot", "--out", tmp_path / "mot")

    [video] = (tmp_path / "mot/test").iterdir()
    assert sorted(path.stem for path in (video / "img1").iterdir()) == [f"00000{n}" for n in "1234"]
    assert (
        "frameRate=15\nseqLength=4\nimWidth=60\nimHeight=40" in (video / "seqinfo.ini").read_text()
    )
    assert [
        int(row.split()[0]) for row in (video / "frames.txt").read_text().splitlines()
    ] == NUMBERS
    assert "unevenly spaced" in done.stderr
    x, y, *_ = read_set(folder).coco["annotations"][0]["bbox"]
    first = [float(value) for value in (video / "gt/gt.txt").read_text().split(",")[:4]]
    assert first == pytest.approx([1, 5, x + 1, y + 1])


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda coco: None, "Give it with --fps"),
        (lambda coco: coco["annotations"][0].pop("track_id"), "needs a track for every box"),
        (lambda coco: coco["images"][1].update(frame_id=10), "not made of videos"),
    ],
)
def test_mot_refuses_what_is_no_tracked_video(tmp_path, change, cause):
    folder = make_set(tmp_path, change=change)

    assert cause in fail("export", folder, "--format", "mot", "--out", tmp_path / "mot")
    assert not (tmp_path / "mot").exists()


def test_the_hubs_folders_are_capped_and_its_card_names_what_is_there(tmp_path, monkeypatch):
    monkeypatch.setattr(hub, "FILES_PER_FOLDER", 3)
    folder, out = make_set(tmp_path), tmp_path / "hub"
    succeed("export", folder, "--format", "hub", "--out", out)

    assert [len(list(each.iterdir())) for each in sorted(out.glob("*/0*"))] == [3, 1]
    [config] = yaml.safe_load((out / "README.md").read_text("utf-8").split("---\n")[1])["configs"]
    images, [metadata] = (sorted(out.glob(each)) for each in config["data_files"][0]["path"])
    rows = [json.loads(line) for line in metadata.read_text().splitlines()]
    assert [metadata.parent / row["file_name"] for row in rows] == images
    boxes = [box for row in rows for box in row["objects"]["bbox"]]
    assert boxes == [each["bbox"] for each in read_set(folder).coco["annotations"]]


@pytest.mark.parametrize("layout", ["voc", "mot", "hub"])
def test_no_format_replaces_a_file_that_is_not_its_own(tmp_path, layout):
    folder, out = make_set(tmp_path, "--fps", 30), tmp_path / "export"
    succeed("export", folder, "--format", layout, "--out", out)
    write_text(out / "README.md", "mine")
    before = snapshot(out)

    assert "README.md was not written" in fail("export", folder, "--format", layout, "--out", out)
    assert snapshot(out) == before


def exported(root, layout, *options):
    """The notes of an export of the clean set of ``root``/source."""
    succeed("make-test", "--sim", "clean", "--source", root / "source", "--out", root)
    done = invoke(
        "export", root / "test-clean", "--format", layout, "--out", root / "out", *options
    )
    assert done.exit_code == 0, done.output
    return done.stderr


def test_voc_renames_frames_that_its_lists_and_xml_cannot_hold(tmp_path):
    names = ["a.png", "a .png", "\tb.png", "c\nd.png", "e\x02.png", ".f.png"]
    write_coco(tmp_path / "source/coco.json", names)

    assert "Renamed 5 frames" in exported(tmp_path, "voc")
    frames = read_source(tmp_path / "out/test-clean").frames
    assert sorted(f.file_name for f in frames) == [
        f"{stem}.png" for stem in ("a", "a_", "b", "c_d", "e_", "f")
    ]


@pytest.mark.parametrize("layout", ["yolo", "voc"])
def test_an_export_says_that_oriented_boxes_become_upright(tmp_path, layout):
    write_frames(tmp_path / "source", {"f": (40, 40, [])})
    write_text(tmp_path / "source/f.txt", "0 .5 .1 .9 .5 .5 .9 .1 .5\n0 .5 .5 .2 .2")

    assert "oriented boxes are left out of 1 label" in exported(tmp_path, layout)


def test_mot_keeps_what_trackeval_scores_by(tmp_path):
    """A box that passes the edge, a person marked 0, a distractor, and a second class."""
    rows = ["1,1,-4,3,12,50,1,1,1", "1,2,9,3,5,6,0,1,1", "1,3,20,3,5,6,0,8,1", "1,4,9,9,5,6,1,3,1"]
    write_frames(tmp_path / "source/img1", {"1": (40, 30, [])})
    write_text(tmp_path / "source/gt/gt.txt", "\n".join(rows))

    assert "scores only class 1, which is 'pedestrian'" in exported(tmp_path, "mot", "--fps", 9)
    [gt] = (tmp_path / "out").glob("test/*/gt/*")
    assert gt.read_text().split() == rows


def test_mot_gives_each_copy_of_a_region_its_own_track(tmp_path):
    write_frames(tmp_path / "source/img1", {"1": (40, 30, [])})
    write_text(tmp_path / "source/gt/gt.txt", "1,1,2,2,5,5,1,1,1\n1,2,9,9,9,9,1,3,1")
    write_text(tmp_path / "source/gt/labels.txt", "boat\nbuoy\nignored")
    exported(tmp_path, "mot", "--fps", 9)

    [gt] = (tmp_path / "out").glob("test/*/gt/gt.txt")
    assert [row.split(",")[1] for row in gt.read_text().split()] == ["1", "2", "3"]
