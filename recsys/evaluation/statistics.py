"""Counts that say what a split did, cold users and items included."""

import torch

from recsys.core.fields import to_tensor
from recsys.data.log import TEST, TRAIN, VALID
from recsys.data.module import DataModule


def count_parts(data: DataModule) -> dict[str, int]:
    """A cold test event is one whose user, or item, has no positive training event."""
    dataset, schema, support = data.dataset, data.schema, data.corpus(TRAIN).support
    sizes = torch.bincount(data.part, minlength=3).tolist()
    test = dataset.events.select(["user", "item"]).filter((data.part == TEST).numpy())
    counts = {
        "users": schema.n_users - 1,
        "items": schema.n_items if "items" in schema.traits else 0,
        "events": len(dataset.events),
        "train_events": sizes[TRAIN],
        "valid_events": sizes[VALID],
        "test_events": sizes[TEST],
        "test_events_dropped": dataset.facts["dropped_test_events"],
        "test_events_on_cold_items": int((support.popularity.cpu()[to_tensor(test["item"])] == 0).sum()),
    }
    if "users" in schema.traits:
        counts["test_events_of_cold_users"] = int((~support.known_users.cpu()[to_tensor(test["user"])]).sum())
    if dataset.facts["protocol"]["history"] == "session":
        counts["sessions"] = len(dataset.owners)
    return counts
