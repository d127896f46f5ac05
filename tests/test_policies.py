"""Policies, the simulator, the estimators on logs, and eval=policy as the user sees it."""

import json
import math
import warnings
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import torch
from gymnasium.utils.env_checker import check_env
from scipy import sparse
from torch.nn.utils import parameters_to_vector
from torch.testing import assert_close

import recsys
from recsys.core.errors import UserError
from recsys.core.policy_settings import World
from recsys.core.query import Query, Timeline
from recsys.data.feedback import EXPLOITED, EXPLORED, LOGGED, Feedback, Slate
from recsys.data.log import TEST, VALID
from recsys.data.transitions import Activeness, Memory
from recsys.evaluation.choice import build_evaluator
from recsys.evaluation.policy.estimators import mean_and_margin, weighted_rate
from recsys.evaluation.policy.simulator import Simulator
from recsys.evaluation.protocol import settle_protocol
from recsys.evaluation.scorer import Scorer
from recsys.models.policy.family import Policy
from recsys.models.policy.greedy import Greedy
from recsys.nn.interleaving import interleave
from recsys.training.contract import Contract
from tests.helpers import (
    DAY,
    SECOND,
    all_training,
    fitted,
    histories,
    ids,
    make_log,
    module,
    number,
    read_result,
    request,
    settings_with,
)

MINUTE, HOUR = 60 * SECOND, 3600 * SECOND
PAPER = Activeness(0.5, 1.2e-5, 0.32, visit_minutes=30, gone_hours=96)
SMALL_WORLD = ["eval.policy.world.days=2", "eval.policy.world.steps_a_day=3", "eval.policy.episodes=2"]


def seeded(seed=0):
    return torch.Generator().manual_seed(seed)


@pytest.fixture(scope="module")
def data():
    """Three users, and each row an hour after the last."""
    labels = [1, 0, 1, 1, 0, 1, 0, 1, 1, 0]
    return all_training(histories("ABCD", "BCE", "ADE", label=labels, time=np.arange(10) * HOUR))


def strangers(count, time=0):
    zeros = torch.zeros(count, dtype=torch.int64)
    timeline = Timeline(zeros[:0], zeros[:0], torch.tensor([0, 0]))
    return Query(zeros, zeros + time, torch.zeros(count, 0).int(), timeline, zeros, zeros)


def feedback(owners, time, shown, clicks, source=LOGGED, candidates=None):
    shown = torch.as_tensor(shown).view(len(owners), -1)
    slate = Slate(shown, torch.as_tensor(source).expand_as(shown))
    clicks = torch.as_tensor(clicks).float().view(shown.shape)
    candidates = shown if candidates is None else candidates
    return Feedback(torch.as_tensor(owners), strangers(len(owners), time), candidates, slate, clicks)


def logged_batch(data, model):
    (stage,) = model.stages()
    model.enter(stage)
    data.feed(stage.view, lambda: 0)
    return next(iter(data.train_dataloader()))


def weights(network):
    return parameters_to_vector(network.parameters()).detach().clone()


def policy_evaluator(data, part=TEST, **changes):
    settings = settings_with(eval__mode="policy", **{f"eval__policy__{k}": v for k, v in changes.items()})
    return build_evaluator(data, part, settle_protocol(settings, data.dataset))


class Scripted(Policy):
    """Scores by a function of (query, candidates), and keeps a record of what it is asked and told."""

    def __init__(self, schema, rule):
        super().__init__(schema)
        self.rule, self.told, self.asked = rule, [], []

    def score(self, query, items=None):
        self.asked.append((query, len(self.told)))
        return self.rule(query, items).float()

    def learn(self, feedback):
        self.told.append(feedback)


def run_scripted(evaluator, rule):
    policy = Scripted(evaluator.data.schema, rule)
    return policy, evaluator.evaluate(Scorer("scripted", policy, evaluator.data.train.support))


# DRN


def test_the_target_takes_the_online_networks_choice_at_the_target_networks_value(data):
    model = fitted("drn", data, gamma=0.5, beta=0.25)
    batch = logged_batch(data, model)
    batch = replace(batch, next_candidates=torch.arange(5).expand(len(batch), -1))
    for weight in model.network.parameters():
        weight.data.normal_(0, 0.3)
    online, target = (net(batch.next_state, batch.next_candidates) for net in (model.network, *model.target))
    assert (online.argmax(1) != target.argmax(1))[batch.continues].any() and not batch.continues.all()
    expected = [
        batch.clicks[row, 0] + 0.25 * batch.activeness[row] + 0.5 * target[row, online[row].argmax()] * goes_on
        for row, goes_on in enumerate(batch.continues)
    ]
    assert_close(model.targets(batch)[:, 0], torch.stack(expected))


def test_the_value_head_sets_the_mean_and_the_advantage_head_only_the_differences(data):
    model, values = fitted("drn", data), []
    model.network.value.register_forward_hook(lambda _, __, value: values.append(value))
    query = data.train.query(torch.arange(10))
    before = model.score(query)  # the five items are all reference items
    model.network.advantage.weight.data *= 20
    after = model.score(query)
    assert_close(before.mean(1, keepdim=True), values[0])
    assert_close(after.mean(1, keepdim=True), values[0])
    assert (after - before).abs().max() > 0.01 and values[0].std() > 0


def test_the_state_tells_a_recent_click_from_an_old_one(data):
    model = fitted("drn", data)
    recent, same_window, old = (model.score(request(data, "A", [0], at)) for at in (2, 3, 30))
    assert torch.equal(recent, same_window) and not torch.allclose(recent, old)


def test_activeness_decays_rises_at_each_return_and_stops_at_one():
    owner = torch.randint(4, (300,), generator=seeded())
    time = (torch.rand(300, generator=seeded(1)) ** 6 * 12 * HOUR).long().cumsum(0)
    successor, level = PAPER.follow(owner, time, torch.full((300,), 0.5))
    expected, following, latest = [], [-1] * 300, {}
    for row, who in enumerate(owner.tolist()):
        expected.append(0.5)
        if who in latest:
            seconds = int(time[row] - time[latest[who]]) / SECOND
            expected[row] = min(expected[latest[who]] * math.exp(-1.2e-5 * seconds) + 0.32 * (seconds >= 1800), 1)
            following[latest[who]] = row
        latest[who] = row
    assert 0 < expected.count(1) < 250
    assert successor.tolist() == following and level.tolist() == pytest.approx(expected, abs=1e-5)


def test_a_logged_transition_leads_to_the_same_users_next_row():
    log = make_log(user="uvuvu", item="ABCDE", label=[1, 0, 0, 1, 1], time=np.array([0, 1, 2, 9, 3]) * DAY)
    data = all_training(log)
    model = fitted("drn", data, next_candidates=2)
    batch = logged_batch(data, model)
    batch = batch.select(batch.target[:, 0].argsort())
    assert batch.clicks[:, 0].tolist() == [1, 0, 0, 1, 1]
    # v is away too long after B.
    assert batch.continues.tolist() == [True, False, True, False, False]
    assert ids(data, batch.next_candidates[[0, 2]].flatten()) == "CEEE"
    assert torch.equal(batch.next_state[[0, 2]], batch.state[[2, 4]])
    day = math.exp(-1.2e-5 * 86_400)
    assert batch.activeness[:2].tolist() == pytest.approx([0.5 * day**2 + 0.32, 0.5 * day**4])


def test_memory_replays_a_request_once_its_outcome_is_known_and_forgets_the_oldest():
    memory = Memory(5, 1, PAPER, seeded())

    def add(owners, hours, items):
        memory.add(feedback(owners, hours * HOUR, items, [0] * len(items)), torch.tensor(items)[:, None])
        return {
            (int(state), int(later) if goes_on else None)
            for batch in memory.sample(1, 200)
            for state, later, goes_on in zip(batch.state, batch.next_state, batch.continues, strict=True)
        }

    assert add([7, 8], 0, [1, 2]) == set()
    assert add([8, 8], 24, [3, 4]) == {(2, 3), (3, 4)}
    assert add([9], 100, [5]) == {(1, None), (2, 3), (3, 4)}
    assert add([8, 7], 110, [6, 7]) == {(3, 4), (4, 6)}


def test_interleaving_tosses_a_coin_and_draws_by_the_cube_of_the_rank():
    scores = torch.tensor([[3.0, 2, 1], [1, 2, 3]])[:, None].expand(-1, 20_000, -1)
    columns, source = interleave(scores, 3, 3.0, seeded())
    assert (columns.sort(1).values == torch.arange(3)).all()
    assert_close(source.float().mean(0), torch.full((3,), 0.5), atol=0.015, rtol=0)
    assert (source[:, 0] == source[:, 1]).float().mean() == pytest.approx(0.5, abs=0.015)
    chances = torch.tensor([1, 1 / 8, 1 / 27])
    for side, expected in enumerate([chances, chances.flip(0)]):
        first = columns[source[:, 0] == side, 0]
        assert_close(first.bincount() / len(first), expected / expected.sum(), atol=0.015, rtol=0)


def test_each_shown_item_is_credited_to_the_network_that_ranked_it_first(data):
    model, candidates = fitted("drn", data, alpha=5.0, sharpness=50.0), torch.arange(5).expand(40, -1)
    with model.online(0):
        slate, state = model.act(strangers(40), candidates, 1), model.network.observe(strangers(1))
        own, tried = (int(net(state, candidates[:1]).argmax()) for net in (model.network, model.episode.explorer))
    assert own != tried
    assert set(zip(slate.source.flatten().tolist(), slate.items.flatten().tolist(), strict=True)) == {
        (EXPLOITED, own),
        (EXPLORED, tried),
    }


@pytest.mark.parametrize(("clicks", "step"), [([0, 1, 1], 0.05), ([1, 0, 0], 0), ([1, 1, 0], 0), ([0, 0, 1], 0)])
def test_a_minor_update_steps_towards_the_explorer_only_when_it_wins(data, clicks, step):
    model = fitted("drn", data, major_steps=0, alpha=0.1, eta=0.05)
    with model.online(0):
        own, tried = weights(model.network), weights(model.episode.explorer)
        noise = (tried / own - 1) / 0.1
        assert -1.001 < noise.min() < -0.99 and 0.99 < noise.max() < 1.001
        model.learn(feedback([0], 0, [0, 1, 2], clicks, [EXPLOITED, EXPLORED, LOGGED]))
        model.learn(feedback([1], 29 * MINUTE, [0, 1, 2], [0, 0, 0]))
        assert torch.equal(weights(model.network), own)
        model.learn(feedback([2], 30 * MINUTE, [0, 1, 2], [0, 0, 0]))
        assert_close(weights(model.network), own + step * (tried - own), atol=1e-7, rtol=0)
        assert (weights(model.episode.explorer) - tried).abs().max() > 0.01 and model.episode.lead == 0


def test_major_updates_come_hourly_and_copy_to_the_target_on_schedule(data):
    model = fitted("drn", data, explore=False, major_steps=1, target_every=2)
    moved, target_is_last = [], []
    with model.online(0):
        for minutes in (0, 59, 60, 100, 120, 180):
            before = weights(model.network)
            model.learn(feedback([0], minutes * MINUTE, [0], [1]))
            moved.append(not torch.equal(weights(model.network), before))
            if moved[-1]:
                target_is_last.append(torch.equal(weights(model.target[0]), before))
    assert moved == [False, False, True, False, True, True] and target_is_last == [True, False, True]


@pytest.mark.parametrize(("gamma", "beta", "taken"), [(0, 0, "A"), (0.8, 0, "B"), (0, 2, "B")])
def test_only_a_far_sighted_agent_passes_over_the_item_that_drives_users_away(gamma, beta, taken):
    """A is clicked 9 times in 10, and the user never returns. B is clicked 6 times, and they stay."""
    data = all_training(histories("AB", label=[1, 0], time=[0, 1]))
    options = {"gone_hours": 3, "major_steps": 4, "online_batch_size": 128, "target_every": 4, "online_lr": 0.01}
    model = fitted("drn", data, gamma=gamma, beta=beta, dim=4, hidden=8, length=1, next_candidates=2, **options)
    owners, candidates, luck = torch.arange(100), torch.arange(2).expand(100, -1), seeded()
    with model.online(0):
        for hour in range(20):
            query = strangers(100, hour * HOUR)
            slate = model.act(query, candidates, 1)
            is_bait = slate.items == number(data, "A")
            clicks = torch.rand(100, 1, generator=luck) < torch.where(is_bait, 0.9, 0.6)
            model.learn(Feedback(owners, query, candidates, slate, clicks.float()))
            owners = torch.where(is_bait[:, 0], torch.arange(100) + 100 * (hour + 1), owners)
        assert ids(data, model.score(strangers(1)).argmax(1)) == taken


# The baselines


@pytest.mark.parametrize("hybrid", [True, False])
def test_linucb_is_one_ridge_regression_on_shared_and_per_item_features(data, hybrid):
    model = fitted("linucb", data, ridge=2.0, alpha=3.0, dim=2, item_field_dim=2, hybrid=hybrid)
    train, query = data.train, data.train.query(torch.arange(10))

    def design(query, items):
        x, z = model.features(query, items)
        own = torch.eye(5)[items][..., None] * x[:, None, None]
        return torch.cat([own.flatten(2), z], dim=2).flatten(0, 1)

    told = feedback([0, 1], 0, [[0, 1], [1, 4]], [1, 0, 1, 1])
    rows = torch.cat([design(query, train.item[:, None]), design(told.query, told.slate.items)])
    inverse = (rows.T @ rows + 2 * torch.eye(rows.shape[1])).inverse()
    candidates = torch.arange(5).expand(10, -1)
    asked = design(query, candidates)
    mean = (asked @ inverse @ rows.T @ torch.cat([train.positive, told.clicks.flatten()]).double()).view(10, 5)
    error = (asked @ inverse * asked).sum(1).sqrt().view(10, 5)
    with model.online(0):
        model.learn(told)
        assert_close(model.estimate(query, candidates), (mean, error))
        chosen = model.act(query, candidates, 1).items[:, 0]
    assert torch.equal(chosen, (mean + 3 * error).argmax(1)) and not torch.equal(chosen, mean.argmax(1))
    assert bool(model.features(query, candidates)[1].any()) == hybrid


def test_greedy_follows_smoothed_click_rates_except_for_a_share_of_requests(data):
    model, candidates = fitted("greedy", data, prior=5.0, epsilon=0.5), torch.arange(5).expand(4000, -1)
    assert model.score(strangers(1))[0].tolist() == pytest.approx([5 / 7, 3 / 7, 5 / 7, 5 / 7, 3 / 7])
    with model.online(0):
        model.learn(feedback([0], 0, [1] * 20 + [0] * 9, [1] * 20 + [0] * 9))
        shares = model.act(strangers(4000), candidates, 1).items.flatten().bincount() / 4000
    assert shares.tolist() == pytest.approx([0.1, 0.6, 0.1, 0.1, 0.1], abs=0.025)


@pytest.mark.parametrize("name", ["drn", "linucb", "greedy"])
def test_a_policy_learns_only_from_what_was_shown_and_is_restored_after_an_episode(data, name):
    model = fitted(name, data, **({"gamma": 0} if name == "drn" else {}))
    before, learned = model.score(strangers(1)), []
    for unshown in (3, 4):
        with model.online(0):
            for hour in range(3):
                model.learn(feedback([0], hour * HOUR, [0, 1], [1, 0], candidates=torch.tensor([[0, 1, unshown]])))
            learned.append(model.score(strangers(1)))
    assert torch.equal(*learned) and not torch.equal(learned[0], before)
    assert torch.equal(model.score(strangers(1)), before)


def test_the_contract_refuses_a_false_claim_to_learn_nothing(monkeypatch):
    monkeypatch.setattr(Greedy, "learns", False)
    with pytest.raises(AssertionError, match="said to learn nothing"):
        Contract("greedy").learns_a_planted_pattern()


# The simulator


def simulator(users=200, items=40, **world):
    logged = sparse.csr_array(1.0 * (np.random.default_rng(0).random((users, items)) < 0.1))
    return Simulator(World(**world), logged, 1 + np.arange(items) % 8)


def play(world, rule):
    """The total clicks and visits when each user's candidates are ranked by `rule`."""
    (seen, _), clicks, visits, over = world.reset(seed=0), 0, 0, False
    while not over:
        visits += seen["present"].sum()
        scores = rule(world, np.arange(world.users), seen["candidates"])
        seen, reward, _, over, _ = world.step(np.argsort(-scores, axis=1)[:, : world.slate])
        clicks += reward
    return clicks, visits


def test_the_simulator_passes_gymnasiums_checks():
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        check_env(simulator(users=30, days=1), skip_render_check=True)


def test_bait_pays_only_in_the_world_without_delayed_effects():
    def wary(world, users, items):
        return world.click_chance(users, items) - world._bait[items]

    (greedy, kept), (patient, all_kept), (free, came), (needless, _) = (
        play(simulator(delayed=delayed, steps_a_day=4), rule)
        for delayed in (True, False)
        for rule in (Simulator.click_chance, wary)
    )
    assert free > 1.1 * needless and patient > 1.1 * greedy
    assert kept < 0.95 * all_kept and all_kept == came


def test_an_item_repeated_in_a_slate_is_clicked_at_most_once():
    world = simulator(visits_a_day=100)
    world.reset(seed=0)
    clicks = world.step(np.zeros((200, 3), int))[0]["clicks"]
    assert clicks[:, 0].any() and not clicks[:, 1:].any()


def test_simulated_clicks_join_the_histories_and_each_part_has_worlds_of_its_own():
    data = module(histories(*["ABCDE", "CDEFA"] * 20))
    world = {"days": 4, "steps_a_day": 2, "candidates": 4}
    (policy, first), (_, again), (_, valid) = (
        run_scripted(policy_evaluator(data, part, world=world, episodes=1), lambda _, items: items)
        for part in (TEST, TEST, VALID)
    )
    assert first.metrics == again.metrics != valid.metrics
    known = {owner: ["ABC", "CDE"][owner % 2] for owner in range(40)}
    for told in policy.told:
        assert torch.equal(told.slate.items, told.candidates.topk(3).values)
        for row, owner in enumerate(told.owner.tolist()):
            assert ids(data, told.query[row : row + 1].history().items) == known[owner]
            known[owner] += ids(data, told.slate.items[row][told.clicks[row] > 0])
    clicks = sum(map(len, known.values())) - 120
    assert clicks > 20 and first.metrics["simulated_reward"] == pytest.approx(clicks / 40 / 4)


# Logs


def test_the_intervals_are_wilsons_and_students():
    none = weighted_rate("r", torch.zeros(10), torch.ones(10))
    assert none == pytest.approx({"r": 0, "r_low": 0, "r_high": 0.27753, "r_ess": 10}, abs=1e-5)
    uneven = weighted_rate("r", torch.tensor([1.0, 0, 1]), torch.tensor([1.0, 3, 0]))
    assert (uneven["r"], uneven["r_ess"]) == pytest.approx((0.25, 1.6))
    assert weighted_rate("r", torch.ones(3), torch.zeros(3)) == {"r": 0, "r_low": 0, "r_high": 1, "r_ess": 0}
    assert mean_and_margin([1, 2, 3, 4, 5]) == pytest.approx((3, 1.96324), abs=1e-5)


def test_the_interval_covers_the_truth_19_times_in_20_under_uneven_weights():
    heavy, luck = torch.rand(2, 400, 500, generator=seeded())
    # A tenth of the rows carry half the weight, and are clicked more.
    clicks, importance = ((luck < torch.where(heavy < 0.1, 0.5, 0.02)).float(), torch.where(heavy < 0.1, 9.0, 1.0))
    found = [weighted_rate("r", *sample) for sample in zip(clicks, importance, strict=True)]
    assert 0.92 < np.mean([one["r_low"] < 0.26 < one["r_high"] for one in found]) < 0.98


def test_replay_and_snips_find_the_simulators_truth_from_a_biased_log():
    world = simulator(users=1000, items=4, delayed=False, slate=1, visits_a_day=1000)
    (seen, _), users, random, steps = world.reset(seed=0), np.arange(1000), np.random.default_rng(0), []
    truth = world.click_chance(users, np.tile(np.arange(4), (1000, 1)))
    # The logger favours each user's best item. The policy takes the best for half, and the worst for half.
    chances = np.where(truth == truth.max(1, keepdims=True), 0.7, 0.1)
    wanted = np.where(users % 2, truth.argmin(1), truth.argmax(1))
    for _ in range(40):
        shown = (random.random((1000, 1)) > chances.cumsum(1)).sum(1)
        seen = world.step((seen["candidates"] == shown[:, None]).argmax(1)[:, None])[0]
        steps.append((users, shown, seen["clicks"][:, 0], chances[users, shown]))
    user, item, label, propensity = map(np.concatenate, zip(*steps, strict=True))
    log = make_log(user=[f"{u:03}" for u in user], item=item.astype(str), label=label, propensity=propensity)
    data = module(log, data__split={"name": "time", "test_fraction": 0.9, "valid_fraction": 0.05})
    policy, evaluation = run_scripted(
        policy_evaluator(data, update_every=5000),
        lambda query, items: items == torch.tensor(wanted)[query.user - 1, None],
    )
    found, value = evaluation.metrics, truth[users, wanted].mean()
    for name in ("snips", "replay"):
        assert found[f"{name}_low"] < value < found[f"{name}_high"] < found[f"{name}_low"] + 0.04
    assert label[item == wanted[user]].mean() > found["replay_high"]  # matches alone mislead
    assert found["mean_weight"] == pytest.approx(1, abs=0.05)
    assert sum(len(told.query) for told in policy.told) == round(found["replay_ess"]) < found["snips_ess"]


def test_reranking_orders_only_what_was_shown_and_scores_before_it_learns():
    # u's first list is still open when v's begins. w's has no click, and u comes back for a second.
    rows = ["xA1", "xB0", "xC1", "xD1", "uA0", "uB1", "vA1", "uC0", "vD0", "wA0", "uD1", "uA1", "uB0"]
    user, item, label = zip(*rows, strict=True)
    time = np.array([0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 100, 101, 102]) * MINUTE
    data = module(make_log(user=user, item=item, label=map(int, label), time=time, part=[0, 0, 0, 1] + [2] * 9))
    evaluator = policy_evaluator(data, method="rerank", update_every=1)
    policy, evaluation = run_scripted(evaluator, lambda _, items: items)
    table = evaluator.table(evaluation).to_pydict()
    assert list(zip(table["user"], table["target"], table["rank"], strict=True)) == [
        ("u", "B", 2),
        ("v", "A", 2),
        ("u", "D", 1),
        ("u", "A", 3),
    ]
    assert evaluation.metrics["precision@1"] == pytest.approx(1 / 3)
    heard = [
        (int(query.time) // MINUTE, [int(t) // MINUTE for told in policy.told[:count] for t in told.query.time])
        for query, count in policy.asked
    ]
    assert heard == [(4, []), (6, [4, 5]), (100, [4, 5, 6, 7, 8, 9])]
    with pytest.raises(UserError, match="no held-out list"):
        policy_evaluator(data, method="rerank", list_gap_minutes=0)


# Runs


@pytest.fixture(scope="module")
def impressions(tmp_path_factory):
    random, path = np.random.default_rng(0), tmp_path_factory.mktemp("impressions") / "log.csv"
    user, item = np.arange(600) // 5 % 30, random.integers(8, size=600)
    columns = {"user": user, "item": item, "timestamp": 1_700_000_000 + 600 * np.arange(600), "propensity": 1 / 8}
    pd.DataFrame(columns | {"label": 1 * (random.random(600) < 0.1 + item / 10)}).to_csv(path, index=False)
    return ["data=file", f"data.path={path}", "eval=policy", "logger=csv", "trainer.gpus=0"]


def test_a_simulated_run_is_labelled_saved_and_repeatable(command, impressions):
    run = ["train", "model=drn", *impressions, "eval.policy.method=simulator", *SMALL_WORLD, "model.epochs=1"]
    printed = command(*run, "run_dir=run")
    command(*run, "run_dir=blind", "test=false")
    result, blind = read_result("run"), read_result("blind")
    assert "figures are simulated" in printed and all(name.startswith("simulated_") for name in result["test"])
    assert blind["test"] == {} and blind["valid"] == result["valid"] != result["test"]
    assert result["history"] and result["counts"]["test_cases"] == 30
    clicks = pd.read_parquet("run/cases.parquet")["simulated_clicks"]
    assert clicks.mean() / 30 == pytest.approx(result["test"]["simulated_reward"])
    assert json.loads(command("evaluate", "run"))["test"] == result["test"]
    other = json.loads(command("evaluate", "run", "eval.policy.world.delayed=false"))
    assert other["protocol"]["id"] != result["protocol"]["id"]
    assert len(recsys.load("run").recommend(users=["0"], k=2)) == 2


@pytest.mark.parametrize("name", ["drn", "linucb"])
@pytest.mark.parametrize(("method", "metric"), [("auto", "snips"), ("rerank", "ndcg@10")])
def test_a_policy_runs_on_a_log(command, impressions, name, method, metric):
    options = [f"eval.policy.method={method}", "eval.policy.update_every=4", "trainer.max_epochs=1"]
    printed = command("train", f"model={name}", *impressions, *options, "run_dir=run")
    result = read_result("run")
    assert result["monitor"] == metric and f"{result['test'][metric]:.4f}" in printed
    assert "simulated" not in printed and len(pd.read_parquet("run/cases.parquet"))


def test_tuning_chooses_on_validation_worlds(command, impressions):
    options = ["model=greedy", *impressions, "eval.policy.method=simulator", *SMALL_WORLD]
    printed = command("tune", *options, "trials=2", "seeds=0", "sweep_dir=study")
    command("train", *options, "tuned=study/tuned", "run_dir=run")
    assert f"2 trials, validation simulated_reward {read_result('run')['valid']['simulated_reward']:.4f}" in printed


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["model=bpr"], "is no policy"),
        (["model=drn", "trainer=ddp_cpu"], "in one process"),
        (["model=greedy", "data/split=random"], "data/split=time"),
        (["model=greedy", "data.columns.propensity=none", "eval.policy.method=replay"], "propensity column"),
        (["model=drn", "data.columns.label=none"], "needs a label column"),
        (["model=greedy", "eval.monitor=auc"], "is no metric"),
        (["model=greedy", "eval.valid_cases=5"], "cannot skip"),
    ],
)
def test_what_cannot_work_is_refused(command, impressions, options, message):
    assert message in command("train", *impressions, *options, fails=True)
