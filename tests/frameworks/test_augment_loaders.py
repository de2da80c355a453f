import os

import albumentations
import pytest
import torch
from augment_datasets import Mosaics, Repeats
from torch.utils.data import DataLoader
from torchvision.transforms import v2

from turbgen import Geometric
from turbgen.augment import Curriculum, SeededDataset, Turbulence
from turbgen.augment.albumentations import TurbulenceTransform as AlbumentationsTurbulence
from turbgen.augment.torchvision import TurbulenceTransform as TorchvisionTurbulence

EPOCHS = 3


def train(start_method, set_epoch=True):
    """Each epoch's batches, joined, from no workers or from two persistent ones."""
    turbulence = Turbulence(Geometric(), curriculum=Curriculum(start=0.5, end=1.5, ramp=1))
    dataset = SeededDataset(Mosaics(turbulence), seed=1, epochs=EPOCHS)
    workers = {
        "num_workers": 2,
        "persistent_workers": True,
        "multiprocessing_context": start_method,
    }
    loader = DataLoader(dataset, batch_size=2, **(workers if start_method else {}))
    epochs = []
    for epoch in range(EPOCHS):
        if set_epoch:
            dataset.set_epoch(epoch)
        batches = list(loader)
        epochs.append({key: torch.cat([batch[key] for batch in batches]) for key in batches[0]})
    return {key: torch.stack([epoch[key] for epoch in epochs]) for key in epochs[0]}


@pytest.fixture(scope="module", params=[("fork", True), ("fork", False), ("spawn", True)], ids=str)
def from_workers(request):
    return train(*request.param)


def test_two_workers_give_the_batches_of_none(from_workers):
    alone = train(None)

    assert torch.equal(from_workers["tiles"], alone["tiles"])
    assert torch.equal(from_workers["other_draws"], alone["other_draws"])


def test_the_schedule_reaches_persistent_workers(from_workers):
    pids = set(from_workers["pid"].flatten().tolist())

    assert len(pids) == 2
    assert os.getpid() not in pids
    assert from_workers["strength"].tolist() == [[50] * 6, [100] * 6, [150] * 6]


def test_no_epoch_sample_or_slot_repeats_another():
    dataset = SeededDataset(Mosaics(Turbulence(Geometric())), seed=1)
    loader = DataLoader(dataset, num_workers=2, persistent_workers=True)
    tiles = []
    for epoch in range(EPOCHS):
        dataset.set_epoch(epoch)
        tiles += [tile.numpy().tobytes() for batch in loader for tile in batch["tiles"][0]]

    assert len(set(tiles)) == EPOCHS * 6 * 4


def bare(turbulence):
    return lambda image: turbulence(image).image


def in_torchvision(turbulence):
    return v2.Compose([v2.ToImage(), TorchvisionTurbulence(turbulence)])


def in_albumentations(turbulence):
    pipeline = albumentations.Compose([AlbumentationsTurbulence(turbulence)], seed=0)
    return lambda image: pipeline(image=image)["image"]


@pytest.mark.parametrize("binding", [bare, in_torchvision, in_albumentations])
def test_workers_do_not_repeat_even_without_the_wrapper(binding):
    dataset = Repeats(binding(Turbulence(Geometric())))
    loader = DataLoader(dataset, num_workers=2, multiprocessing_context="fork")

    assert len({batch.numpy().tobytes() for _ in range(2) for batch in loader}) == 16
