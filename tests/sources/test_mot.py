import numpy as np
import pytest
from labelled_frames import (
    NAMES,
    SEEDS,
    first_labels,
    random_frames,
    read_boxes,
    read_source,
    write_frames,
    write_text,
)
from tiny_sources import fail

from turbgen.errors import TurbgenError
from turbgen.labels.label import decode_labels
from turbgen.sources.source import Source


@pytest.mark.parametrize("seed", SEEDS)
def test_random_tracks_come_back(tmp_path, seed):
    """Even seeds are laid out as the benchmark does it, and odd ones as CVAT does."""
    wanted = {}
    for split, name in (("train", "a"), ("train", "b"), ("val", "c")):
        video, rows = tmp_path / split / name, []
        for index, frame in enumerate(random_frames([seed, ord(name)], 11, size=(40, 30)).values()):
            number = index + 1 if seed % 2 else 2 * index + 1
            write_frames(video / "img1", {f"f_{index}" if seed % 2 else f"{number:06d}": frame})
            wanted[name, number] = {(t, NAMES[c], *box) for t, (c, *box) in enumerate(frame[2])}
            rows += [
                f"{number},{track},{x + 1},{y + 1},{w},{h},1,{c + 1},0.5"
                for track, (c, x, y, w, h) in enumerate(frame[2])
            ]
        write_text(video / "gt/gt.txt", "\n".join(np.random.default_rng(seed).permutation(rows)))
        write_text(video / "gt/labels.txt", "\n".join(NAMES))
        if not seed % 2:
            write_text(video / "seqinfo.ini", "[Sequence]\nimDir=img1\nframeRate=25\n")

    source = Source(tmp_path / "train" if seed > 3 else tmp_path)
    train, test = source.read("train"), source.read("test")

    assert (len(train.frames), train.classes) == (22, tuple(NAMES))
    assert wanted == {
        (frame.video_id, frame.frame_id): {
            (label.track_id, NAMES[label.category_id - 1], *label.bbox)
            for label in decode_labels(frame.labels)
        }
        for frame in (*train.frames, *test.frames)
    }
    assert test.frames[0].extra_info == (None if seed % 2 else {"fps": 25})


def one_frame(video, *rows):
    write_frames(video / "img1", {"000001": (100, 50, [])})
    return write_text(video / "gt/gt.txt", "\n".join(rows))


def test_ignored_rows_and_distractors_are_regions_and_other_classes_are_not_scored(tmp_path):
    rows = [f"1,{t},1,1,5,5,{rest},1" for t, rest in enumerate(["1,1", "0,1", "0,7", "0,3"], 1)]
    for detector in ("DPM", "SDP"):
        gt = one_frame(tmp_path / f"MOT17-02-{detector}", *rows)

    assert [(x.track_id, x.iscrowd) for x in first_labels(gt)] == [(1, 0), (2, 1), (3, 1)]
    dataset = Source(tmp_path).read("test")
    assert (dataset.classes, len(dataset.frames)) == (("pedestrian",), 1)


@pytest.mark.parametrize("separator", [", ", ";", "\t", " "])
def test_mot15s_world_coordinates_are_no_class(tmp_path, separator):
    gt = one_frame(tmp_path, "1,3,11,21,5.5,6,1,-4.1,7,0".replace(",", separator))

    assert [(x.category_id, x.bbox) for x in first_labels(gt)] == [(1, (10, 20, 5.5, 6))]


@pytest.mark.parametrize(
    "row",
    [
        "0,1,1,1,5,5,1,1,1",
        "2,1,1,1,5,5,1,1,1",
        "1,1,1,1,5,5,0.9,1,1",
        "1,1,1,1,5,5,5,1,1,1",
        "1,1,1,1,nan,5,1,1,1",
        "1;1;1,5;1;5;5;1;1",
    ],
)
def test_a_bad_row_is_named_by_file_and_line(tmp_path, row):
    with pytest.raises(TurbgenError, match=r"gt\.txt, line 2: "):
        first_labels(one_frame(tmp_path, "1,1,1,1,5,5,1,1,1", row))


def test_the_eighth_of_ten_columns_is_a_class_where_it_is_no_place(tmp_path):
    gt = one_frame(tmp_path, "1,1,3,4,5,6,1,1,-1,-1", "1,2,41,4,9,6,1,2,-1,-1")
    write_text(tmp_path / "gt/labels.txt", "boat\nbuoy")

    assert read_boxes(gt) == {"000001": [("boat", 2, 3, 5, 6), ("buoy", 40, 3, 9, 6)]}


@pytest.mark.parametrize(
    ("stems", "rows", "wanted"),
    [
        (["01", "02", "04", "05"], [1, 2, 3, 4], [1, 2, 4, None]),
        (["cam05", "cam06", "cam07"], [5, 6], [5, 6, None]),
        (["cam02", "cam03", "cam04"], [2, 3], [2, 3, None]),
        (["00", "01", "02"], [0, 1], [0, 1, None]),
        # CVAT numbers frames by their places, whatever their names.
        (["00", "01", "02"], [1, 2], [1, 2, None]),
        (["02", "03", "04"], [1, 2, 3], [1, 2, 3]),
        (["01", "06", "11"], [1, 2, 3], [1, 2, 3]),
        (["00", "02", "04", "06", "08"], [1, 2, 3, 4, 5], [1, 2, 3, 4, 5]),
        (["cam01", "cam03", "cam04"], [1, 2, 3], [1, 3, None]),
    ],
)
def test_rows_reach_the_frames_that_they_number(tmp_path, stems, rows, wanted):
    """Each box's x is its row's frame number."""
    write_frames(tmp_path / "img1", dict.fromkeys(stems, (30, 20, [])))
    write_text(tmp_path / "gt/gt.txt", "".join(f"{n},1,{n + 1},1,5,5,1,1,1\n" for n in rows))

    boxes = read_boxes(tmp_path)
    assert [boxes[stem][0][1] if boxes[stem] else None for stem in stems] == wanted


def test_seqinfo_is_read_with_any_line_ending(tmp_path):
    one_frame(tmp_path, "1,1,1,1,5,5,1,1,1")
    write_text(tmp_path / "seqinfo.ini", "[Sequence]\rframeRate=12\rimWidth=100\rimHeight=50\r")

    assert read_source(tmp_path).frames[0].fps == Source(tmp_path).frame_rate() == 12


def test_frames_of_another_size_than_seqinfo_states_are_refused(tmp_path):
    gt = one_frame(tmp_path / "video", "1,1,1,1,5,5,1,1,1")
    write_text(tmp_path / "video/seqinfo.ini", "[Sequence]\nimWidth=200\nimHeight=100")

    message = fail("make-test", "--sim", "clean", "--source", gt, "--out", tmp_path)
    assert "its size is 100x50, but its labels are for 200x100" in message
