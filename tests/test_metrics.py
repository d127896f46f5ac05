"""Metrics against hand-worked cases and against scikit-learn."""

import itertools
import math

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from sklearn import metrics as reference

from recsys.core.ragged import Ragged, offsets_of
from recsys.evaluation.evaluator import count_ranks
from recsys.evaluation.metrics import ClickMetrics, ListMetrics, RankMetrics, RatingMetrics

seeds = st.integers(0, 10**6)


def computed(metric, *batches):
    for batch in batches:
        metric.update(*batch)
    return {name: float(value) for name, value in metric.compute().items()}


def ranked(*cases, candidates=100):
    lengths = torch.tensor([len(case) for case in cases])
    ranks = torch.tensor([rank for case in cases for rank in case], dtype=torch.float32)
    return Ragged(ranks, offsets_of(lengths)), torch.full_like(lengths, candidates)


def test_cutoffs_in_any_order():
    found = computed(RankMetrics([10, 1, 5]), ranked([1], [3], [7], [20]))
    assert [found[f"recall@{k}"] for k in (10, 1, 5)] == [0.75, 0.25, 0.5]
    assert found["mrr@10"] == pytest.approx((1 + 1 / 3 + 1 / 7) / 4)


def test_a_perfect_list_shorter_than_the_targets_has_ndcg_1():
    found = computed(RankMetrics([2]), ranked([1, 2, 3]))
    assert (found["ndcg@2"], found["map@2"], found["recall@2"]) == (1, 1, pytest.approx(2 / 3))


@pytest.mark.parametrize("size", [1, 2, 3])
def test_batch_size_changes_nothing(size):
    cases = [[1], [1], [math.inf]]
    batches = [ranked(*cases[start : start + size]) for start in range(0, 3, size)]
    assert computed(RankMetrics([1]), *batches)["hr@1"] == 2 / 3


def test_a_case_without_targets_is_left_out():
    assert computed(RankMetrics([1]), ranked([1], []))["recall@1"] == 1


def test_pooled_metrics_divide_totals_and_count_short_lists():
    found = computed(RankMetrics([3], pooled=True), ranked([1, 2, 9, 10], [5]), ranked([2], candidates=2))
    assert (found["pooled_precision@3"], found["pooled_recall@3"]) == (3 / 8, 3 / 6)
    assert found["recall@3"] == (0.5 + 0 + 1) / 3


@given(seed=seeds, k=st.integers(1, 12))
def test_ranking_metrics_equal_scikit_learn(seed, k):
    random = np.random.default_rng(seed)
    scores = -random.permuted(np.tile(np.arange(1.0, 13), (6, 1)), axis=1)
    relevant = random.random((6, 12)) < 0.25
    relevant[np.arange(6), random.integers(12, size=6)] = True
    case, column = torch.tensor(relevant).nonzero().T
    ranks = count_ranks(torch.tensor(scores, dtype=torch.float32), case, column)
    batch = Ragged(ranks, offsets_of(torch.bincount(case))), torch.full((6,), 12)
    found, listed = computed(RankMetrics(list({k, 12})), batch), scores >= -k
    expected = {
        f"ndcg@{k}": reference.ndcg_score(relevant, scores, k=k),
        f"precision@{k}": reference.precision_score(relevant, listed, average="samples"),
        f"recall@{k}": reference.recall_score(relevant, listed, average="samples"),
        f"hr@{k}": (relevant & listed).any(1).mean(),
        f"mrr@{k}": np.where(relevant & listed, -1 / scores, 0).max(1).mean(),
        "map@12": reference.average_precision_score(relevant, scores, average="samples"),
    }
    assert {name: found[name] for name in expected} == pytest.approx(expected)
    pooled = computed(RankMetrics([k], pooled=True), batch)
    assert pooled[f"pooled_recall@{k}"] == pytest.approx(reference.recall_score(relevant, listed, average="micro"))
    assert pooled[f"pooled_precision@{k}"] == pytest.approx(
        reference.precision_score(relevant, listed, average="micro")
    )


@given(seed=seeds)
def test_list_metrics_equal_their_definitions(seed):
    random = np.random.default_rng(seed)
    lists = np.stack([random.permutation(15)[:4] for _ in range(5)])
    lists[0, 2:] = -1
    popularity, vectors = random.integers(50, size=15), random.normal(size=(15, 3))
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    rows = [[item for item in row[:3] if item >= 0] for row in lists]
    exposure = np.bincount(np.concatenate(rows), minlength=15)
    distances = reference.pairwise.cosine_distances(vectors)
    expected = {
        "coverage@3": (exposure > 0).mean(),
        "popularity@3": np.log1p(popularity[np.concatenate(rows)]).mean(),
        "gini@3": np.abs(exposure[:, None] - exposure).sum() / (2 * 15 * exposure.sum()),
        "diversity@3": np.mean([np.mean([distances[pair] for pair in itertools.combinations(row, 2)]) for row in rows]),
    }
    for likeness in (vectors, sparse.csr_array(vectors)):
        batches = [(part,) for part in torch.tensor(lists).split(2)]
        assert computed(ListMetrics([3], torch.tensor(popularity), likeness), *batches) == pytest.approx(expected)


def clicks(scores, labels, users=None):
    return (torch.tensor(scores), torch.tensor(labels), torch.tensor(users if users is not None else [0] * len(labels)))


def test_auc_is_over_all_batches_together():
    assert computed(ClickMetrics(), clicks([0.9, 0.8], [1, 0]), clicks([0.2, 0.1], [1, 0]))["auc"] == 0.75


def test_auc_is_exact_for_large_logits_and_for_logits_that_look_like_probabilities():
    assert computed(ClickMetrics(), clicks([20.0, 30.0], [0, 1]))["auc"] == 1
    assert computed(ClickMetrics(), clicks([0.9], [1]), clicks([0.8, -3.0], [0, 0]))["auc"] == 1


@given(seed=seeds)
def test_click_and_rating_metrics_equal_scikit_learn(seed):
    random = np.random.default_rng(seed)
    logits, labels, users = (random.integers(-4, 5, 80) / 2, random.integers(2, size=80), random.integers(9, size=80))
    both = [user for user in range(1, 9) if len(set(labels[users == user])) == 2]
    by_user = [reference.roc_auc_score(labels[users == user], logits[users == user]) for user in both]
    assert computed(ClickMetrics(), clicks(logits, labels, users)) == pytest.approx(
        {
            "auc": reference.roc_auc_score(labels, logits),
            "gauc": np.average(by_user, weights=np.bincount(users)[both]),
            "logloss": reference.log_loss(labels, 1 / (1 + np.exp(-logits))),
        }
    )
    assert computed(RatingMetrics(), (torch.tensor(logits), torch.tensor(users))) == pytest.approx(
        {"rmse": reference.root_mean_squared_error(users, logits), "mae": reference.mean_absolute_error(users, logits)}
    )
