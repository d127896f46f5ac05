"""The protocol's rules: ranks, ties, seen items, candidates and what each case may know."""

import math

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from recsys.core.errors import UserError
from recsys.data.log import TEST, VALID
from recsys.evaluation import evaluator as evaluator_module
from recsys.evaluation.protocol import settle_protocol
from recsys.evaluation.scorer import Scorer
from tests.helpers import SECOND, Fixed, evaluate, evaluator, fitted, histories, ids, make_log, module, settings_with


def by_id(data, **values):
    table = torch.tensor([values.get(item, 0.0) for item in data.schema.items["item"].to_pylist()])
    return lambda query, items: table[items]


def random_data(seed, users=30, items=40, **changes):
    random = np.random.default_rng(seed)
    sequences = [[f"i{item}" for item in random.permutation(items)[: random.integers(3, 12)]] for _ in range(users)]
    return module(histories(*sequences), **changes)


def with_negatives(target, negatives, history="XY"):
    return module(
        make_log(
            user="u" * (len(history) + 2),
            item=[*history, "V", target],
            part=[0] * len(history) + [1, 2],
            negatives=[None] * len(history) + [["A"], list(negatives)],
        )
    )


@pytest.mark.parametrize("target", "ABCDE")
def test_ties_lose_wherever_the_target_stands(target):
    data = with_negatives(target, "ABCDE".replace(target, ""))
    for mode in ("given", "full"):
        found = evaluate(data, by_id(data), eval__mode=mode, eval__k=[1, 4, 5]).metrics
        assert (found["hr@1"], found["hr@4"], found["hr@5"]) == (0, 0, 1)


def test_the_targets_slot_tells_nothing():
    data = random_data(0, users=1000)
    first_is_best = lambda query, items: -torch.arange(items.shape[1]).expand_as(items)  # noqa: E731
    found = evaluate(data, first_is_best, eval__mode="sampled", eval__negatives=9, eval__k=[1, 5]).metrics
    assert (found["hr@1"], found["hr@5"]) == pytest.approx((0.1, 0.5), abs=0.04)


@pytest.mark.parametrize("mode", ["given", "full"])
@pytest.mark.parametrize("item", "TA")
def test_a_nan_score_is_an_error_that_names_the_model(item, mode):
    data = with_negatives("T", "AB")
    with pytest.raises(UserError, match="model=fixed gave a score that is NaN"):
        evaluate(data, by_id(data, **{item: math.nan}), eval__mode=mode)


def test_negative_and_infinite_scores_rank_like_any_others():
    data = with_negatives("T", "AB")
    found = evaluate(data, by_id(data, T=-1, A=-2, B=-math.inf), eval__k=[1]).metrics
    assert found["recall@1"] == found["mrr@1"] == found["ndcg@1"] == 1
    assert evaluate(data, by_id(data, T=-math.inf, A=math.inf)).outcome["rank"].tolist() == [3]


def test_a_files_own_negatives_stand_as_they_are():
    data = with_negatives("T", "AAXB")
    assert evaluate(data, by_id(data, T=1, A=2, X=2)).outcome["rank"].tolist() == [4]


@pytest.mark.parametrize("mode", ["given", "sampled", "full"])
def test_an_excluded_target_is_a_miss(mode):
    data = with_negatives("X", "AB")
    ranks = {
        exclude: evaluate(data, by_id(data, X=1), eval__mode=mode, eval__exclude_seen=exclude).outcome["rank"].item()
        for exclude in (True, False)
    }
    assert ranks == {True: math.inf, False: 1}


def test_repeated_targets_count_once_and_a_user_without_any_is_skipped():
    data = module(make_log(user="uuuuuvv", item="PQAABXP", part=[0, 1, 2, 2, 2, 0, 0]))
    found = evaluate(data, by_id(data, A=3, X=2, B=1), eval__targets="set", eval__k=[3]).metrics
    assert found["map@3"] == pytest.approx(0.8333, abs=1e-4) and found["recall@3"] == 1
    cases = evaluator(data, eval__targets="set").cases
    assert (len(cases), cases.counts["skipped_without_targets"]) == (1, 1)


@pytest.mark.parametrize("exclude", [True, False])
def test_a_models_family_changes_no_rank(exclude):
    data, ranks = random_data(1), []
    values = torch.randn(data.schema.n_items, 1, generator=torch.Generator().manual_seed(0))
    for name in ("bpr", "sasrec"):
        model = fitted(name, data)
        model.encode, model.item_vectors = lambda query: torch.ones(len(query), 1), lambda items=None: values
        scorer = Scorer(name, model, data.train.support)
        ranks.append(evaluator(data, eval__exclude_seen=exclude).evaluate(scorer).outcome["rank"].tolist())
    assert ranks[0] == ranks[1] and len(set(ranks[0])) > 10


@given(seed=st.integers(0, 10**6), split=st.sampled_from(["leave_one_out", "time", "random"]), exclude=st.booleans())
def test_full_ranking_equals_counting_by_hand(seed, split, exclude):
    data = random_data(seed, users=12, items=14, data__split__name=split, data__split__test_fraction=0.1)
    table = torch.randint(5, (data.schema.n_users, data.schema.n_items), generator=torch.Generator().manual_seed(seed))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(evaluator_module, "CHUNK", 5)
        judge = evaluator(data, eval__exclude_seen=exclude)
        model = Fixed(data.schema, lambda query, items: table[query.user].gather(1, items))
        result = judge.table(judge.evaluate(Scorer("fixed", model, data.train.support))).to_pylist()
    events, expected = data.dataset.events.to_pylist(), []
    for position, event in enumerate(events):
        if event["part"] == TEST:
            earlier = [other for other in events if other["part"] < TEST] if split == "random" else events[:position]
            seen = {other["item"] for other in earlier if other["user"] == event["user"]} if exclude else set()
            row = table[event["user"]]
            rank = sum(row[item] >= row[event["item"]] for item in range(len(row)) if item not in seen)
            expected.append((data.schema.users["user"][event["user"]].as_py(), ids(data, [event["item"]]), int(rank)))
    assert sorted((row["user"], row["target"], row["rank"]) for row in result) == sorted(expected)


def test_histories_end_before_the_target_and_fitted_counts_leave_validation_out():
    data = module(histories("ABCD", "AB"))
    seen = {part: ids(data, evaluator(data, part).cases.query.history().items) for part in (VALID, TEST)}
    assert seen == {VALID: "AB", TEST: "ABC"}
    assert data.train.support.popularity.tolist() == [2, 2, 0, 0]


def test_validation_never_sees_a_test_event_even_an_earlier_one():
    data = module(make_log(user="uuu", item="ATV", part=[0, 2, 1], time=[1, 2, 3]))
    assert ids(data, evaluator(data, VALID).cases.query.history().items) == "A"


def test_rows_labelled_0_are_no_targets_history_or_seen_items():
    log = histories("AXBYCZDW", label=[1, 0] * 4)
    data = module(log, data__split__name="leave_one_out")
    cases = evaluator(data, eval__mode="full").cases
    assert (ids(data, cases.targets.values), ids(data, cases.query.seen()[1])) == ("D", "ABC")
    assert ids(data, data.train.support.popularity.nonzero()[:, 0]) == "AB"


def test_a_model_that_needs_the_user_gives_a_cold_one_popularity():
    data = module(make_log(user="aaabbbc", item="XXYXYZY", part=[0, 0, 0, 0, 0, 1, 2]))
    scorer = Scorer("bpr", fitted("bpr", data), data.train.support)
    assert evaluator(data).evaluate(scorer).outcome["rank"].tolist() == [2]


def test_only_the_most_popular_items_compete():
    data = module(histories("AAABBCVW", "EEFB", "EEFC"))
    ranks = evaluate(data, by_id(data, F=9, A=2, B=1), eval__top_items=3, eval__exclude_seen=False).outcome["rank"]
    assert ranks.tolist() == [math.inf, 2, math.inf]


@pytest.mark.parametrize("sampler", ["uniform", "popularity"])
def test_sampled_candidates_depend_on_the_data_and_eval_seed_alone(sampler):
    def draw(**changes):
        torch.rand(7)
        options = {"eval__mode": "sampled", "eval__negatives": 5, "eval__sampler": sampler}
        return evaluator(random_data(2), **options, **changes).cases.candidates.items

    assert torch.equal(draw(), draw(seed=9))
    assert not torch.equal(draw(), draw(eval__seed=1))


@given(seed=st.integers(0, 10**6), count=st.integers(1, 45), sampler=st.sampled_from(["uniform", "popularity"]))
def test_sampled_candidates_are_distinct_unseen_and_as_many_as_there_are(seed, count, sampler):
    data = random_data(seed, users=10)
    cases = evaluator(data, eval__mode="sampled", eval__negatives=count, eval__sampler=sampler).cases
    pool = {item for item, events in enumerate(data.train.support.popularity) if events or sampler == "uniform"}
    for row, (listed, target) in enumerate(
        zip(cases.candidates.items.tolist(), cases.targets.values.tolist(), strict=True)
    ):
        assert listed[cases.candidates.target_slots.values[row]] == target
        allowed = pool - {target, *cases.query[row : row + 1].history().items.tolist()}
        negatives = [item for item in listed if item not in (-1, target)]
        assert set(negatives) <= allowed and len(set(negatives)) == len(negatives) == min(count, len(allowed))


def test_popularity_weighted_candidates_follow_the_counts():
    data = module(histories(*["PQR"] * 2000, *["A"] * 300, *["B"] * 100))
    items = evaluator(data, eval__mode="sampled", eval__negatives=1, eval__sampler="popularity").cases.candidates.items
    assert ids(data, items.flatten()).count("A") / 2000 == pytest.approx(0.75, abs=0.03)


@pytest.mark.parametrize(("count", "short"), [(3, 0), (4, 1)])
def test_a_shortfall_of_negatives_is_reported(count, short):
    data = module(histories("ABC", "DE", "F"))
    cases = evaluator(data, eval__mode="sampled", eval__negatives=count).cases
    assert sorted(ids(data, cases.candidates.items[cases.candidates.items >= 0])) == list("CDEF")
    assert cases.counts["cases_short_of_negatives"] == short


@pytest.mark.parametrize(
    ("items", "times", "excluded"),
    [("ABCDE", [1, 2, 3, 4, 5], True), ("AACDE", [1, 2, 3, 4, 5], False), ("AACDE", [1, 1, 3, 4, 5], True)],
)
def test_seen_items_are_excluded_unless_people_repeat_them(items, times, excluded):
    data = module(histories(items, time=[time * SECOND for time in times]))
    assert settle_protocol(settings_with(), data.dataset).exclude_seen is excluded


def test_the_protocols_id_follows_the_data_and_every_rule_but_not_the_model():
    def identity(sequences=("ABCDE", "BCDEA"), **changes):
        data = module(histories(*sequences), **changes)
        return settle_protocol(settings_with(**changes), data.dataset).record["id"]

    assert identity() == identity(seed=3, refit=True, eval__k=[1], model__name="bpr", eval__exclude_seen=True)
    others = [
        identity(),
        identity(("ABCDE", "BCDAE")),
        identity(eval__exclude_seen=False),
        identity(eval__targets="set"),
        identity(eval__top_items=3),
        identity(eval__mode="sampled"),
        identity(eval__mode="sampled", eval__seed=1),
        identity(eval__mode="sampled", eval__negatives=2),
        identity(eval__mode="sampled", eval__sampler="popularity"),
        identity(data__filter__min_item_events=2),
        identity(data__split__name="time"),
        identity(data__split__name="random"),
        identity(data__split__name="random", data__split__seed=1),
    ]
    assert len(set(others)) == len(others)


@pytest.mark.parametrize("mode", ["full", "given"])
def test_files_split_at_random_hide_a_users_later_training_items_too(mode):
    log = make_log(
        user="u" * 4, item="ATVB", part=[0, 2, 1, 0], time=[1, 2, 3, 4], negatives=[None, ["X"], ["X"], None]
    )
    data = module(log)
    assert "order" not in data.schema.traits and "not split by time" in data.dataset.facts["notes"][-1]
    assert ids(data, evaluator(data, eval__mode=mode).cases.query.history().items) == "AVB"
    assert evaluate(data, by_id(data, B=2, T=1), eval__mode=mode).outcome["rank"].tolist() == [1]


@pytest.mark.parametrize("name", ["itemcf", "usercf", "markov", "session_itemknn"])
def test_a_neighbour_model_without_neighbours_gives_way_to_popularity(name):
    data = module(make_log(user="aabbcca", item="XYXYZXW", part=[0, 0, 0, 0, 0, 2, 1]))
    scorer = Scorer(name, fitted(name, data), data.train.support)
    assert evaluator(data).evaluate(scorer).outcome["rank"].tolist() == [2]
