"""A set opens as it is in other libraries' COCO readers."""

import numpy as np
import pytest
from doc_examples import python_example
from huggingface_hub import DatasetCard
from tiny_sources import succeed, write_flir

from turbgen.sources.images import read_image


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_flir(tmp_path / "FLIR_ADAS_v2")
    succeed("make-test", "--sim", "geometric", "--boxes", "keep", "--out", "demo")
    return tmp_path / "demo" / "test-geometric"


def open_as_documented(heading):
    names = {}
    exec(python_example("docs/sharing.md", heading), names)
    return names["dataset"]


def test_torchvision(folder):
    dataset = open_as_documented("torchvision")

    image, labels = dataset[0]
    assert len(dataset) == 6
    assert np.array_equal(np.array(image)[..., 0], read_image(min((folder / "images").iterdir())))
    assert [(x["category_id"], x["bbox"]) for x in labels] == [
        (1, [4, 6, 9, 12]),
        (2, [12, 6, 11, 12]),
    ]
    assert dataset[3][1] == []


def test_supervision(folder):
    dataset = open_as_documented("supervision")

    _, image, detections = dataset[0]
    assert (len(dataset), image.shape) == (6, (32, 48, 3))
    assert [dataset.classes[index] for index in detections.class_id] == ["person", "car"]
    assert detections.xyxy.tolist() == [[4, 6, 13, 18], [12, 6, 23, 18]]


def test_the_hub_reads_the_card(folder):
    card = DatasetCard.load(folder / "README.md")

    assert (card.data.task_categories, card.data.license) == (["object-detection"], "other")
    [files] = card.data["configs"][0]["data_files"]
    assert (files["split"], len(list(folder.glob(files["path"])))) == ("test", 6)
