import copy
import pickle
import random

import numpy as np
import pytest

from turbgen import Geometric
from turbgen.augment import Curriculum, SeededDataset, Turbulence


class Frames:
    classes = ("person", "car")

    def __init__(self, **settings):
        self.turbulence = Turbulence(Geometric(), **settings)

    def __len__(self):
        return 3

    def __getitem__(self, index):
        distorted = self.turbulence(np.arange(256.0).reshape(16, 16))
        own = (random.random(), np.random.rand())  # noqa: NPY002
        return distorted.image.tobytes(), distorted.strength, *own

    def __getitems__(self, indices):
        return [self[index] for index in indices]


def test_with_an_epoch_set_an_item_depends_on_index_epoch_and_seed_alone():
    def item(seed, epoch, index):
        dataset = SeededDataset(Frames(), seed=seed)
        dataset.set_epoch(epoch)
        assert dataset[index] == dataset[index - 3]
        return dataset[index]

    items = [item(0, 0, 0), item(1, 0, 0), item(0, 1, 0), item(0, 0, 1)]

    assert item(0, 0, 0) == items[0]
    for part in (0, 2, 3):
        assert len({each[part] for each in items}) == 4


def test_without_set_epoch_each_pass_is_the_next_epoch():
    counting, told = (SeededDataset(Frames(), seed=0) for _ in range(2))
    for epoch in range(3):
        told.set_epoch(epoch)

        assert list(counting) == list(told)


def test_processes_of_several_gpus_do_not_repeat_each_other(monkeypatch):
    monkeypatch.setenv("WORLD_SIZE", "2")
    items = set()
    for rank in "01":
        monkeypatch.setenv("RANK", rank)
        dataset = SeededDataset(Frames(), seed=0)
        items |= {dataset[0] for _ in range(3)}

    assert len(items) == 6


def test_progress_runs_from_the_first_epoch_to_the_last():
    dataset = SeededDataset(Frames(curriculum=Curriculum(ramp=1)), seed=0, epochs=5)

    assert [dataset[0][1] for _ in range(6)] == [0, 25, 50, 75, 100, 100]


def test_the_callers_generators_are_left_as_they_were():
    def states():
        return pickle.dumps((random.getstate(), np.random.get_state()))  # noqa: NPY002

    before = states()
    SeededDataset(Frames(), seed=0)[0]

    assert states() == before


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))])
def test_a_copy_starts_at_the_same_epoch_and_goes_its_own_way(clone):
    dataset = SeededDataset(Frames(), seed=0)
    dataset.set_epoch(2)
    other = clone(dataset)
    assert other[0] == dataset[0]

    other.set_epoch(3)
    assert other[0] != dataset[0]


def test_attributes_show_through_but_not_the_batch_reader():
    dataset = SeededDataset(Frames(), seed=0)

    assert dataset.classes == ("person", "car")
    assert not hasattr(dataset, "__getitems__")


def test_the_seed_may_be_left_out():
    class Noise:
        def __len__(self):
            return 1

        def __getitem__(self, index):
            return Turbulence(Geometric())(np.eye(32)).image.tobytes()

    assert SeededDataset(Noise())[0] == SeededDataset(Noise(), seed=0)[0]
    assert SeededDataset(Noise())[0] != SeededDataset(Noise(), seed=1)[0]
