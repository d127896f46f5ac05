"""Finds context fields that give away what a model is to predict. Reads training rows alone."""

import numpy as np
import torch

from recsys.core.corpus import Corpus
from recsys.core.fields import SCALE_STEPS

MOST_ROWS, LEAST_ROWS = 100_000, 30
LEAKING_AUC, LEAKING_AGREEMENT = 0.97, 0.9
SCALED_BUCKETS = 64


def leak_warnings(train: Corpus, ranking: bool) -> list[str]:
    """Rules are fitted on half of a sample and scored on the rest, so that an id is not taken for a leak."""
    fields = train.schema.fields_of("context")
    if not fields:
        return []
    sample = np.random.default_rng(0).choice(len(train), min(len(train), MOST_ROWS), replace=False)
    rows = torch.from_numpy(sample).to(train.device)
    item, label = train.item[rows].cpu().numpy(), train.positive[rows].cpu().numpy()
    rating = None if train.rating is None else train.rating[rows].unique(return_inverse=True)[1].cpu().numpy()
    found = []
    for field, part in zip(fields, train.context[rows].split([f.slots for f in fields], dim=1), strict=True):
        codes = part[:, 0].cpu().numpy()
        if field.scaling:
            codes = -(-codes // (SCALE_STEPS // SCALED_BUCKETS))
        if (auc := _auc(codes, label)) >= LEAKING_AUC:
            leak = f"the label away: alone, it has an AUC of {auc:.3f}"
        elif rating is not None and _agreement(codes, rating) >= LEAKING_AGREEMENT:
            leak = "the rating away"
        elif ranking and _go_together(item[label], codes[label]):
            leak = "the target away: it goes with the item, and every candidate gets the target's value"
        else:
            continue
        found.append(
            f"the context field {field.name} gives {leak}. "
            "Unless it is known before the request, leave it out of data.features."
        )
    return found


def _auc(codes: np.ndarray, label: np.ndarray) -> float:
    """Of each code's click rate as a score."""
    half, size = len(codes) // 2, codes.max() + 1
    held = label[half:]
    if min(held.sum(), (~held).sum()) < LEAST_ROWS:
        return 0.5
    clicks, views = np.bincount(codes[:half], label[:half], size), np.bincount(codes[:half], minlength=size)
    level = np.unique(((clicks + label[:half].mean()) / (views + 1))[codes[half:]], return_inverse=True)[1]
    positives, negatives = np.bincount(level, held), np.bincount(level, ~held)
    return float(positives @ (negatives.cumsum() - negatives / 2) / positives.sum() / negatives.sum())


def _go_together(targets: np.ndarray, codes: np.ndarray) -> bool:
    """Of the positives alone: only they are ranking targets."""
    return len(codes) > 0 and max(_agreement(targets, codes), _agreement(codes, targets)) >= LEAKING_AGREEMENT


def _agreement(keys: np.ndarray, values: np.ndarray) -> float:
    """Cohen's kappa between the values of two rows that share a key: 1 where the key decides the value."""
    half, partner = len(keys) // 2, np.full(keys.max() + 1, -1)
    partner[keys[:half]] = values[:half]
    guess = partner[keys[half:]]
    guess, truth = guess[guess >= 0], values[half:][guess >= 0]
    size = values.max() + 1
    pairs = np.bincount(guess, minlength=size) @ np.bincount(truth, minlength=size)
    wrong_by_chance = len(truth) - pairs / max(len(truth), 1)
    if wrong_by_chance < LEAST_ROWS or len(truth) < half / 4:
        return 0.0
    return float(1 - (guess != truth).sum() / wrong_by_chance)
