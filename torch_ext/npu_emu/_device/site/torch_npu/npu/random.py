"""The cards' generators. A state is 16 bytes: a seed, then an offset."""

from collections.abc import Iterable

import torch
from torch import Tensor
from torch.types import Device

from npu_emu._device.registering import generators

from ._cards import current_device, device_count, index_of
from ._cards import default_generators as default_generators


def manual_seed(seed: int) -> None:
    """Seed the current card."""
    generators()[current_device()].manual_seed(int(seed))


def manual_seed_all(seed: int) -> None:
    """Seed every card."""
    for generator in generators():  # more cards may yet become visible
        generator.manual_seed(int(seed))


def seed() -> None:
    """Seed the current card at random."""
    generators()[current_device()].seed()


def seed_all() -> None:
    """Give every card the same random seed."""
    manual_seed_all(torch.Generator().seed())


def initial_seed() -> int:
    """Return the current card's seed."""
    return generators()[current_device()].initial_seed()


def get_rng_state(device: Device = "npu") -> Tensor:
    """Return a card's state, as bytes on the CPU."""
    return generators()[index_of(device)].get_state()


def get_rng_state_all() -> list[Tensor]:
    """Return every card's state."""
    return [generator.get_state() for generator in generators()[: device_count()]]


def set_rng_state(new_state: Tensor, device: Device = "npu") -> None:
    """Restore a card's state."""
    generators()[index_of(device)].set_state(new_state)


def set_rng_state_all(new_states: Iterable[Tensor]) -> None:
    """Restore the states of the first cards."""
    for index, state in enumerate(new_states):
        set_rng_state(state, index)
