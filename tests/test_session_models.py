"""For each session model, what would break if its distinctive mechanism were missing."""

import math
from collections import Counter
from itertools import pairwise

import numpy as np
import pyarrow as pa
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from torch.nn.functional import binary_cross_entropy_with_logits
from torch.testing import assert_close

from recsys.cli.config import compose
from recsys.core.errors import UserError
from recsys.core.history import History
from recsys.nn.infomax import NodeSample
from recsys.nn.pooling import Clicks
from recsys.nn.session_graph import SessionGraph
from recsys.training.contract import CHECKS, Contract
from recsys.training.devices import Placement
from recsys.training.fit import Fit
from recsys.training.progress import Checkpoint
from tests.helpers import all_training, fitted, histories, number, request, scores, settings_with
from tests.test_models import first_batch, randomised, trained

ITEMS = {
    "item": list("ABCDE"),
    "title": ["The red shoe", "red shoe lace", "blue lace", "blue hat", None],
    "vector": pa.array(np.random.default_rng(0).random((5, 3)).tolist(), pa.list_(pa.float32(), 3)),
}


def sessions(*clicks, **options):
    return all_training(histories(*clicks, owner="session", **options))


@pytest.fixture(scope="module")
def data():
    return sessions("ABCD", "BCAE", "EDAB", "CA", side={"items": ITEMS})


def encoded(model, data, clicks):
    return model.encode(request(data, clicks))[0]


def one_request(count):
    return Clicks.ending_at(torch.tensor([count - 1]), torch.tensor([count]))


def attention_by_formula(layer, states, context):
    return (layer.context(context) + states @ layer.key.weight.T).sigmoid() @ layer.weigh.weight[0]


@pytest.mark.parametrize(("variant", "lanes"), [("gru4rec_2016", 50), ("gru4rec_rsc15", 32)])
def test_a_variant_of_gru4rec_changes_its_defaults(variant, lanes):
    model = compose([f"model={variant}", "model.hidden=[7]"]).model
    assert (model["name"], model["batch_size"], model["hidden"]) == ("gru4rec", lanes, [7])


def test_spop_ranks_the_sessions_own_clicks_and_then_the_best_sellers():
    data = sessions("AB", "BD", "C" * 9000, "D" * 9000)
    found = scores(fitted("spop", data), data, "AAB")
    assert found["A"] > found["B"] > found["D"] > found["C"]


def test_session_itemknn_reads_the_last_click_and_distrusts_a_rare_pair():
    data = sessions("AB", *["CD"] * 50, "EEF")
    model = fitted("session_itemknn", data)
    assert scores(model, data, "CEA") == scores(model, data, "A")
    assert scores(model, data, "A") == pytest.approx(dict.fromkeys("ACDEF", 0) | {"B": 1 / 21})
    assert scores(model, data, "C")["D"] == pytest.approx(50 / 70)
    assert scores(model, data, "E")["F"] == pytest.approx(2 / math.sqrt(22 * 21))
    assert scores(model, data, "F")["E"] == pytest.approx(1 / math.sqrt(22 * 21))


def test_bpr_takes_an_anonymous_session_as_the_mean_of_its_items(data):
    model = fitted("bpr", data)
    assert_close(encoded(model, data, "AAB"), model.items(number(data, "AAB")).mean(0))
    assert not model.can_answer(request(data, ""), torch.tensor([False]))
    data = sessions(*["AB", "CD", "EF"] * 20)
    found = scores(trained("bpr", data, epochs=10), data, "C")
    assert found["D"] > max(found[item] for item in "ABEF")


@given(st.lists(st.lists(st.integers(0, 3), max_size=8), min_size=1, max_size=5))
def test_a_batchs_graph_has_each_sessions_items_and_transition_counts(clicks):
    lengths = torch.tensor([len(items) for items in clicks])
    items = torch.tensor([item for items in clicks for item in items], dtype=torch.int64)
    history = History(items, items, torch.repeat_interleave(lengths), lengths)
    graph = SessionGraph.of(history, 4)
    nodes = list(zip(graph.row.tolist(), graph.items.tolist(), strict=True))
    assert nodes == sorted({(row, item) for row, items in enumerate(clicks) for item in items})
    assert torch.equal(graph.items[graph.node], items) and torch.equal(graph.row[graph.node], history.row)
    counts = graph.sum(torch.eye(len(nodes)))
    assert {(nodes[j], nodes[i]): counts[i, j] for i, j in counts.nonzero().tolist()} == Counter(
        ((row, a), (row, b)) for row, items in enumerate(clicks) for a, b in pairwise(items)
    )


def test_pooling_keeps_apart_requests_that_share_states():
    states, logits = torch.tensor([[1.0], [2], [4], [8]]), torch.tensor([900.0, 0, 0, 0, -900, -900])
    clicks = Clicks.ending_at(torch.tensor([0, -1, 2, 3]), torch.tensor([1, 0, 3, 2]))
    assert clicks.age.tolist() == [0, 2, 1, 0, 1, 0]
    assert clicks.last(states)[:, 0].tolist() == [1, 0, 4, 8]
    for pooled in (clicks.mean(states), clicks.sum(states, clicks.softmax(logits))):
        assert_close(pooled[:, 0], torch.tensor([1, 0, 7 / 3, 6]))


def test_narms_last_state_reweighs_the_earlier_ones(data):
    model = randomised(fitted("narm", data, dim=6, hidden=3))
    model.bilinear.weight.data = torch.eye(6)
    # With these states, the first two outputs are the earlier clicks' weights.
    first, second = (model.pool(torch.diag(torch.tensor([1, 1, last])), one_request(3))[0] for last in (5.0, -5.0))
    assert (first[0] / first[1]).item() != pytest.approx((second[0] / second[1]).item(), rel=1e-3)
    assert first[3:].tolist() == [0, 0, 5]


def test_narm_follows_its_equations_on_the_latest_clicks(data):
    model = randomised(fitted("narm", data, dim=4, hidden=5, length=3))
    states = [torch.zeros(1, 5)]
    for x in model.items(number(data, "BCA")):
        states.append(model.gru.cell(x[None] @ model.gru.input, states[-1]))
    h = torch.cat(states[1:])
    purpose = attention_by_formula(model.attention, h, h[-1]) @ h
    assert_close(encoded(model, data, "EDBCA"), model.bilinear(torch.cat([purpose, h[-1]])))


def test_stamp_gives_priority_to_the_last_click_and_ignores_the_others_order(data):
    model = randomised(fitted("stamp", data, dim=8))
    assert_close(encoded(model, data, "ABCD"), encoded(model, data, "CABD"))
    assert not torch.allclose(encoded(model, data, "ABCD"), encoded(model, data, "ABDC"), atol=1e-3)
    x = model.items(number(data, "ABCD"))
    memory = attention_by_formula(model.attention, x, torch.cat([x[-1], x.mean(0)])) @ x
    assert_close(encoded(model, data, "ABCD"), model.general[0](memory).tanh() * model.current[0](x[-1]).tanh())


def test_srgnn_sees_the_graph_and_not_the_order(data):
    model = randomised(fitted("srgnn", data, dim=8))
    assert not torch.allclose(encoded(model, data, "ABCA"), encoded(model, data, "ACBA"), atol=1e-3)
    assert_close(encoded(model, data, "ABACA"), encoded(model, data, "ACABA"))


def test_srgnn_follows_its_equations_with_repeated_transitions(data):
    model = randomised(fitted("srgnn", data, dim=8))
    x, counts = model.items(number(data, "ABC")), torch.tensor([[0.0, 2, 1], [2, 0, 0], [0, 1, 0]])
    incoming, outgoing = counts.T / counts.sum(0)[:, None], counts / counts.sum(1)[:, None]
    x = model.cell(torch.cat([incoming @ model.incoming(x), outgoing @ model.outgoing(x)], 1), x)
    x = x[[0, 1, 0, 1, 0, 2, 1]]
    pooled = attention_by_formula(model.attention, x, x[-1]) @ x
    assert_close(encoded(model, data, "ABABACB"), model.merge(torch.cat([pooled, x[-1]])))


@pytest.mark.parametrize("weight", [1, 0])
def test_mtds_global_graph_shapes_the_scores_through_its_task_alone(data, weight):
    found = []
    for wiring in (data, sessions("ACEBD")):
        model = fitted("mtd", data, dim=8, graph_weight=weight)
        model.prepare(wiring.train)
        batch = first_batch(model, data)
        for _ in range(3):
            model.zero_grad()
            model.loss(batch).backward()
            model.stage_optimizer.step()
        found.append(scores(model, data, "AB"))
    assert (found[0] != found[1]) == bool(weight)


def test_mtds_graph_task_shuffles_the_rows_and_not_the_graph():
    model = randomised(fitted("mtd", sessions("ABAB", "CCB", "D"), dim=4))
    edges = torch.tensor([[1.0, 1, 0, 0], [1, 1, 1, 0], [0, 1, 1, 0], [0, 0, 0, 1]])
    adjacency, table = edges / (edges.sum(0) * edges.sum(0)[:, None]).sqrt(), model.items()
    sample = NodeSample(torch.tensor([3, 0, 1]), torch.tensor([2, 0, 3, 1]))
    true, false = (model.infomax.encoder(adjacency @ q)[sample.nodes] for q in (table, table[sample.shuffle]))
    logits = torch.cat([true, false]) @ model.infomax.critic(true.mean(0).sigmoid())
    expected = binary_cross_entropy_with_logits(logits, torch.tensor([1.0, 1, 1, 0, 0, 0]))
    assert_close(model.infomax(table, sample), expected)


def test_mtd_pools_by_attention_and_by_recency(data):
    model, x = randomised(fitted("mtd", data, dim=4)), torch.randn(3, 4)
    attended = attention_by_formula(model.attention, x, x[-1]).softmax(0) @ x
    recent = (-0.75 * torch.tensor([3.0, 2, 1])).softmax(0) @ x
    assert_close(model.pool(x, one_request(3))[0], model.merge(torch.cat([x[-1], attended, recent])))


def test_mtd_counts_positions_from_the_last_click(data):
    model, inputs = fitted("mtd", data), []
    model.positions.register_forward_pre_hook(lambda _, arguments: inputs.append(arguments[0].tolist()))
    encoded(model, data, "ABC")
    assert inputs == [[2, 1, 0]]


def prnn(data, **arguments):
    return randomised(fitted("prnn", data, hidden=4, negatives=4, **arguments))


def subnet_weights(model, index):
    return [*model.subnets[index].parameters(), *model.outputs[index].parameters()]


def gradients(model, data, index, stage=-1):
    batch = first_batch(model, data, stage)
    model.zero_grad()
    model.lane_loss(batch).backward()
    return torch.cat([w.grad.to_dense().flatten() for w in subnet_weights(model, index)])


@pytest.mark.parametrize("architecture", ["parallel", "shared_w", "interaction"])
def test_prnn_joins_its_subnets_as_the_architecture_says(data, architecture):
    model = prnn(data, architecture=architecture)
    h_id, *h_f = (subnet(number(data, "B"), torch.zeros(1, 4))[0] for subnet in model.subnets)
    tables = [table() for table in model.outputs]
    if architecture == "shared_w":
        (table,) = tables
        expected = table @ (h_id + h_f[0] + h_f[1])
    else:
        gate = h_id if architecture == "interaction" else 1
        expected = tables[0] @ h_id + tables[1] @ (gate * h_f[0]) + tables[2] @ (gate * h_f[1])
    assert_close(model.score(request(data, "B"))[0], expected + model.item_bias()[:, 0])


@pytest.mark.parametrize("architecture", ["id", "features", "concatenated"])
def test_a_single_gru_reads_the_id_the_features_or_both(architecture):
    data = sessions("ABCD", side={"items": {"item": list("ABCD"), "title": ["red", "red", "blue", "blue"]}})
    model = prnn(data, architecture=architecture)
    assert len(model.subnets) == 1
    assert (scores(model, data, "A") == scores(model, data, "B")) == (architecture == "features")
    if architecture != "features":
        model.subnets[0].inputs[0].weight.data.zero_()
    assert (scores(model, data, "A") == scores(model, data, "C")) == (architecture == "id")


@pytest.mark.parametrize("architecture", ["parallel", "interaction"])
@pytest.mark.parametrize(
    ("strategy", "expected"),
    [
        ("simultaneous", [[0, 1, 2]] * 4),
        ("interleaving", [[0, 1, 2]] * 4),
        ("alternating", [[0], [1], [2], [0]]),
        ("residual", [[0]] * 4 + [[1]] * 4 + [[2]] * 4),
    ],
)
def test_in_each_epoch_only_prnns_active_subnets_move(data, architecture, strategy, expected):
    arguments = {"architecture": architecture, "strategy": strategy, "hidden": 4, "momentum": 0.5, "l2": 0.1}

    def weights(model):
        return [torch.cat([w.detach().flatten() for w in subnet_weights(model, index)]) for index in range(3)]

    history = [weights(fitted("prnn", data, **arguments))]
    settings = settings_with(model={"name": "prnn", **arguments}, trainer__progress_bar=False)
    Fit(
        settings, data, Placement(False), plans=[[1.0] * 4] * 3, on_epoch=lambda fit: history.append(weights(fit.model))
    ).run()
    moved = [[index for index in range(3) if not torch.equal(a[index], b[index])] for a, b in pairwise(history)]
    assert moved == expected


@pytest.mark.parametrize("strategy", ["simultaneous", "residual", "interleaving"])
def test_a_later_subnet_learns_what_the_id_subnet_leaves_and_not_the_reverse(data, strategy):
    def responds(index, to, stage):
        model = prnn(data, strategy=strategy, features=("text",))
        before = gradients(model, data, index, stage)
        randomised(model.subnets[to])
        return not torch.equal(before, gradients(model, data, index, stage))

    assert responds(1, to=0, stage=-1)
    assert responds(0, to=1, stage=0) == (strategy == "simultaneous")


@pytest.mark.parametrize(("strategy", "stop"), [("alternating", 1), ("residual", 3)])
def test_a_resumed_prnn_goes_on_with_the_subnet_whose_turn_it_is(data, tmp_path, monkeypatch, strategy, stop):
    def interrupt(fit):
        if len(fit.progress.history) == stop:
            raise InterruptedError

    def run(**options):
        return Fit(settings, data, Placement(False), plans=[[1.0] * 2] * 3, **options).run().state_dict()

    monkeypatch.setattr(Checkpoint, "is_due", True)
    settings = settings_with(model={"name": "prnn", "strategy": strategy}, trainer__progress_bar=False)
    checkpoint = Checkpoint(tmp_path / "last.pt", "", writes=True)
    with pytest.raises(InterruptedError):
        run(checkpoint=checkpoint, on_epoch=interrupt)
    assert_close(run(checkpoint=checkpoint), run(), rtol=0, atol=0)


def test_a_residual_stage_is_validated_without_the_later_subnets(data):
    model = prnn(data, strategy="residual")
    model.enter(model.stages()[1])
    before = scores(model, data, "AB")
    randomised(model.subnets[2])
    assert scores(model, data, "AB") == before
    randomised(model.subnets[1])
    assert scores(model, data, "AB") != before


def test_text_is_tfidf_of_the_training_items_repeated_unigrams_and_bigrams(data):
    text = prnn(data).subnets[1].inputs[0]
    text.fit(torch.tensor([True, True, True, False, True]))
    # lace, red, red shoe and shoe. The second blue is on an item outside training.
    expected = torch.tensor([[0, *[3**-0.5] * 3], [0.5] * 4, [1, 0, 0, 0], [0] * 4, [0] * 4])
    assert_close(text(torch.arange(5)), expected @ text.terms())


def test_text_stays_sparse_at_a_million_terms(data):
    model = fitted("prnn", data, architecture="features", features=("text",), hidden=1, negatives=2)
    text, columns = model.subnets[0].inputs[0], np.arange(5) * 200_000
    text.tfidf.store(sparse.csr_array((np.ones(5), (np.arange(5), columns)), shape=(5, 10**6)))
    text.terms.weight.data = torch.zeros(10**6, 3)
    model.lane_loss(first_batch(model, data)).backward()
    assert text.terms.weight.grad.coalesce().indices()[0].tolist() == columns[[0, 1, 2, 4]].tolist()


def test_prnn_says_which_features_are_missing():
    bare = sessions("AB")
    unlike = sessions("AB", side={"items": {"item": ["A", "B"], "title": ["the shoe", "the hat"]}})
    for data, arguments, message in [
        (bare, {}, "model.architecture=id"),
        (unlike, {"features": ["image"]}, "data.vectors"),
        (unlike, {"features": []}, "is empty"),
        (unlike, {}, "share a word"),
    ]:
        with pytest.raises(UserError, match=message):
            fitted("prnn", data, **arguments)
    assert fitted("prnn", bare, architecture="id").side_information() == []


@pytest.mark.parametrize(
    "arguments",
    [
        {"architecture": "shared_w", "strategy": "residual"},
        {"architecture": "interaction", "strategy": "alternating", "loss": "top1"},
        {"architecture": "features"},
    ],
    ids=lambda arguments: arguments["architecture"],
)
def test_prnns_other_forms_keep_the_contract(arguments):
    contract = Contract("prnn", hidden=16, negatives=16, **arguments)
    for check in CHECKS:
        check(contract)
