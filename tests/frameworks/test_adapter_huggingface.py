import shutil

import pytest
import torch
from frameworks import adapter_kit as kit


def save_detr(folder, names):
    """A tiny DETR whose every query finds the last class, in the box (0.4, 0.3) to (0.6, 0.7)."""
    from transformers import DetrConfig, DetrForObjectDetection, DetrImageProcessor, ResNetConfig

    backbone = ResNetConfig(embedding_size=8, hidden_sizes=[8] * 4, depths=[1] * 4)
    config = DetrConfig(
        backbone_config=backbone,
        d_model=32,
        encoder_layers=1,
        decoder_layers=1,
        num_queries=2,
        id2label=dict(enumerate(names)),
    )
    model = DetrForObjectDetection(config).requires_grad_(False)
    classifier, box = model.class_labels_classifier, model.bbox_predictor.layers[-1]
    classifier.weight.zero_()
    classifier.bias.copy_(10 * torch.eye(len(names) + 1)[len(names) - 1])
    box.weight.zero_()
    box.bias.copy_(torch.tensor([0.5, 0.5, 0.2, 0.4]).logit())
    model.save_pretrained(folder)
    DetrImageProcessor(size={"shortest_edge": 96, "longest_edge": 160}).save_pretrained(folder)
    return folder


@pytest.mark.parametrize(
    ("names", "option", "category_ids"),
    [
        (["N/A", "car", "Person"], "--resize", [1] * 4),
        (["person", "bus", "car"], "--no-resize", [2] * 4),
        (["person", "car", "bus"], "--resize", []),
    ],
)
def test_classes_match_by_name_and_boxes_are_in_pixels(names, option, category_ids, sets, tmp_path):
    model = save_detr(tmp_path / "model", names)
    found = kit.predict("huggingface", model, sets / "test-clean", tmp_path / "p.json", option)
    box = [0.4 * kit.WIDTH, 0.3 * kit.HEIGHT, 0.2 * kit.WIDTH, 0.4 * kit.HEIGHT]

    assert [d["category_id"] for d in found] == category_ids
    assert all(d["bbox"] == pytest.approx(box, abs=0.02) for d in found)


def test_a_model_without_one_of_the_classes_or_not_at_hand_is_refused(sets, tmp_path):
    model = save_detr(tmp_path / "model", ["person", "vehicle"])
    rest = ["--set", sets / "test-clean", "--out", tmp_path / "p.json"]

    assert "does not know: car" in kit.run("huggingface", "predict", "--checkpoint", model, *rest)
    assert "`fetch` first" in kit.run("huggingface", "predict", "--checkpoint", "no/such", *rest)
    assert not (tmp_path / "p.json").exists()


def test_a_padded_model_s_boxes_are_fractions_of_the_padded_image(sets, tmp_path):
    from transformers import DetrImageProcessor

    model = save_detr(tmp_path / "model", ["person", "car"])
    sizes = {
        "size": {"max_height": 128, "max_width": 128},
        "pad_size": {"height": 128, "width": 128},
    }
    DetrImageProcessor(do_pad=True, **sizes).save_pretrained(model)

    found = kit.predict("huggingface", model, sets / "test-clean", tmp_path / "p.json")

    assert found[0]["bbox"] == pytest.approx(
        [kit.WIDTH * x for x in (0.4, 0.3, 0.2, 0.4)], abs=0.02
    )


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_a_model_in_half_precision_predicts(dtype, sets, tmp_path):
    from transformers import AutoModelForObjectDetection

    model = save_detr(tmp_path / "model", ["person", "car"])
    AutoModelForObjectDetection.from_pretrained(model).to(dtype).save_pretrained(tmp_path / "half")
    shutil.copy(model / "preprocessor_config.json", tmp_path / "half")

    found = kit.predict("huggingface", tmp_path / "half", sets / "test-clean", tmp_path / "p.json")

    assert found[0]["bbox"][2] == pytest.approx(0.2 * kit.WIDTH, abs=0.5)
