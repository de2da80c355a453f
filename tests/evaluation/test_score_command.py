import json
import shutil

import pytest
from evaluation.blob_scenes import render_clean, replace_in, turbgen, write_source
from evaluation.coco_cases import pycocotools_scores

from turbgen.evaluation.scoring import METRICS


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    root = tmp_path_factory.mktemp("scenes")
    return render_clean(write_source(root / "source"), root / "sets") / "test-clean"


def coco_of(folder):
    return json.loads((folder / "annotations.json").read_text())


def shifted_boxes(folder):
    return [
        {
            **box,
            "bbox": [box["bbox"][0] + index % 3, *box["bbox"][1:]],
            "score": 1 / (1 + index % 7),
        }
        for index, box in enumerate(coco_of(folder)["annotations"])
    ]


def run_score(folder, tmp_path, content, *options):
    path = tmp_path / "predictions.json"
    path.write_bytes(content if isinstance(content, bytes) else json.dumps(content).encode())
    return turbgen("score", folder, path, *options)


def assert_equals_pycocotools(folder, tmp_path):
    results = shifted_boxes(folder)
    scores = json.loads(run_score(folder, tmp_path, results, "--json").stdout)
    assert 0.2 < scores["AP"] < 0.99
    expected = pycocotools_scores(coco_of(folder), results)
    assert [scores[metric] for metric in METRICS] == pytest.approx(expected, abs=1e-12)
    assert list(scores["per_class"]) == ["person", "car"]


def test_json_holds_pycocotools_fractions(folder, tmp_path):
    assert_equals_pycocotools(folder, tmp_path)


def test_real_labels_score_as_in_pycocotools(real_data, tmp_path):
    source = real_data / "FLIR_ADAS_v2"
    turbgen("make-test", "--sim", "clean", "--source", source, "--out", tmp_path, "--jobs", 1)
    assert_equals_pycocotools(tmp_path / "test-clean", tmp_path)


def test_no_detections_print_a_table_of_zeros(folder, tmp_path):
    lines = run_score(folder, tmp_path, []).stdout.splitlines()
    assert [line.split() for line in lines] == [
        list(METRICS),
        *([name, "0.0", "0.0", "0.0", "0.0", "-", "-"] for name in ("all", "person", "car")),
    ]


@pytest.mark.parametrize(
    "save",
    [
        lambda results: json.dumps(results, indent=1).replace("\n", "\r\n").encode("utf-8-sig"),
        lambda results: json.dumps(results).encode("utf-16"),
        lambda results: [r | {"image_id": str(r["image_id"])} for r in results],
        lambda results: [r | {"category_id": float(r["category_id"])} for r in results],
        lambda results: [r | {"score": str(r["score"])} for r in results],
    ],
)
def test_other_ways_to_save_the_same_detections(folder, tmp_path, save):
    plain = run_score(folder, tmp_path, shifted_boxes(folder))
    assert (plain.exit_code, plain.stderr) == (0, "")
    assert run_score(folder, tmp_path, save(shifted_boxes(folder))).stdout == plain.stdout


@pytest.mark.parametrize(
    ("convert", "note"),
    [
        (lambda x, y, w, h: [x, y, x + w, y + h], "two corners"),
        (lambda x, y, w, h: [x / 64, y / 48, w / 64, h / 48], "fractions"),
    ],
)
def test_another_box_convention_is_refused(folder, tmp_path, convert, note):
    results = [found | {"bbox": convert(*found["bbox"])} for found in shifted_boxes(folder)]
    done = run_score(folder, tmp_path, results)
    assert (done.exit_code, done.stdout, note in done.stderr) == (1, "", True)


GOOD = {"image_id": 0, "category_id": 1, "bbox": [1, 2, 3, 4], "score": 0.5}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ([GOOD | {"image_id": 77}, GOOD | {"image_id": "val-0"}], "no image id 77, 'val-0'"),
        ([GOOD | {"file_name": "other.png"}], "no file_name 'other'"),
        ([GOOD | {"file_name": "val-0.png"}, GOOD], "only some detections"),
        ([GOOD | {"category_id": 0}], "no category id 0. The set's categories are 1 = person"),
        ([GOOD, GOOD | {"score": float("nan")}], "detection 1 has"),
        ([GOOD | {"bbox": [9, 9, -3, 4]}], "no negative size"),
        ([GOOD | {"bbox": [1, 2, 3]}], "$[0].bbox"),
        ([{"image_id": 0, "category_id": 1, "bbox": [1, 2, 3, 4]}], "field `score`"),
        ({"annotations": [GOOD]}, "must hold a list"),
        (b"", "is not JSON"),
        (json.dumps([GOOD]).encode()[:-9], "is not JSON"),
    ],
)
def test_bad_predictions_get_one_message(folder, tmp_path, content, message):
    done = run_score(folder, tmp_path, content)
    assert (done.exit_code, done.stdout) == (1, "")
    assert "predictions.json" in done.stderr and message in done.stderr


def test_a_huge_file_is_refused_unread(folder, tmp_path):
    with (tmp_path / "huge.json").open("wb") as file:
        file.truncate(2**30 + 1)
    assert "larger than 1 GiB" in turbgen("score", folder, tmp_path / "huge.json").stderr


def test_an_edited_or_unfinished_set_is_not_scored(folder, tmp_path):
    copy = shutil.copytree(folder, tmp_path / "copy")
    replace_in(copy / "annotations.json", '"iscrowd":0', '"iscrowd":1')
    assert "not the file that the set's manifest lists" in run_score(copy, tmp_path, []).stderr
    (copy / "manifest.json").unlink()
    assert "unfinished" in run_score(copy, tmp_path, []).stderr


@pytest.mark.parametrize(
    "name_frame",
    [
        lambda stem, other_id: {"image_id": other_id, "file_name": f"{stem}.png"},
        lambda stem, other_id: {"image_id": stem, "file_name": f"C:\\frames\\{stem}.jpg"},
        lambda stem, other_id: {"image_id": stem},
    ],
)
def test_ultralytics_files_are_matched_by_file_name(folder, tmp_path, name_frame):
    stems = {image["id"]: image["file_name"][:-4] for image in coco_of(folder)["images"]}
    results = shifted_boxes(folder)
    renamed = [r | name_frame(stems[r["image_id"]], (r["image_id"] + 1) % 10) for r in results]
    plain = run_score(folder, tmp_path, results).stdout
    assert run_score(folder, tmp_path, renamed).stdout == plain != ""
