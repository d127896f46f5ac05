import torch
from torch import Tensor, nn

from recsys.core.history import History
from recsys.core.options import Count, NonNegative, Rate, Widths
from recsys.core.schema import Schema
from recsys.data.history_rows import HistoryBatch, HistoryRows
from recsys.models.ctr.family import InterestModel
from recsys.nn.evolution import Steps
from recsys.nn.losses import bce
from recsys.nn.recurrent import GRUCell


class DIEN(InterestModel):
    """A GRU gives h_t; an AUGRU reads them with its update gate scaled by a = softmax_t(h_t . W c).

    The auxiliary loss is -sum_t [ln sigmoid(h_t . e_{t+1}) + ln sigmoid(-h_t . e_negative)], with a uniform
    negative. Where the authors' code differs from the paper (its gate, its MLP scorers), this is the paper's.
    """

    paper = "Zhou et al., AAAI 2019"
    search = InterestModel.search | {"auxiliary": [0.01, 0.1, 1.0]}

    def __init__(
        self,
        schema: Schema,
        *,
        dim: Count = 16,
        length: Count = 50,
        auxiliary: NonNegative = 1.0,
        hidden: Widths = (200, 80),
        dropout: Rate = 0.3,
    ) -> None:
        super().__init__(schema, dim, length, hidden, dropout)
        width, self.auxiliary = self.item_width, auxiliary
        self.extractor, self.evolver = GRUCell(width, width), GRUCell(width, width)
        self.attention = nn.Linear(width, width, bias=False)
        self.pair_cost += length * width

    def states(self, steps: Steps) -> Tensor:
        """[T, width]: h_t"""
        return steps.run(self.extractor, self.item_vectors(steps.items))

    def evolve(self, steps: Steps, states: Tensor, candidates: Tensor) -> Tensor:
        keys = self.attention(candidates).index_select(0, steps.row)
        return steps.run_gated(self.evolver, states, steps.softmax((keys * states[:, None]).sum(2)))

    def interest(self, history: History, candidates: Tensor) -> Tensor:
        steps = Steps(history)
        return self.evolve(steps, self.states(steps), candidates)

    def auxiliary_loss(self, steps: Steps, states: Tensor, shifts: Tensor) -> Tensor:
        """Summed over each history, and averaged over the batch."""
        later, earlier = steps.successions()
        following = steps.items[later]
        negatives = (following + shifts[steps.row[later], steps.position[later]]) % self.schema.n_items
        scores = (self.item_vectors(torch.stack([following, negatives])) * states.index_select(0, earlier)).sum(2)
        return bce(scores[0], scores[1, :, None]).sum() / len(shifts)

    def view(self) -> HistoryRows:
        return HistoryRows(**vars(super().view()), length=self.length)

    def loss(self, batch: HistoryBatch) -> Tensor:  # type: ignore[override]
        items, labels = self.labelled(batch)
        steps = Steps(batch.query.history(self.length))
        states = self.states(steps)
        logits = self.score_with(batch.query, items, lambda candidates: self.evolve(steps, states, candidates))
        clicks = nn.functional.binary_cross_entropy_with_logits(logits, labels)
        return clicks + self.auxiliary * self.auxiliary_loss(steps, states, batch.shifts)
