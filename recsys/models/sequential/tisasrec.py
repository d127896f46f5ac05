import torch
from torch import Tensor, nn

from recsys.core.history import History
from recsys.core.options import Count, Rate
from recsys.core.schema import Schema
from recsys.core.search import Between
from recsys.models.sequential.family import SequenceRecipe, SequentialModel
from recsys.nn.attention import CausalAttention, TransformerBlock, future_mask
from recsys.nn.layers import Dropout, Table


class IntervalAttention(CausalAttention):
    """a_ij = softmax_j Q_i . (K_j + RK[r_ij] + PK_j) / sqrt(d); out_i = sum_j a_ij (V_j + RV[r_ij] + PV_j)."""

    def forward(self, x: Tensor, history: History, intervals: list[Tensor], tables: list[Tensor]) -> Tensor:  # type: ignore[override]
        outputs = []
        position_keys, position_values, interval_keys, interval_values = (
            table.unflatten(1, (self.heads, -1)).transpose(0, 1) for table in tables
        )
        for (query, key, value), interval in zip(self.split(x, history), intervals, strict=True):
            length, interval = query.shape[2], interval[:, None].expand(-1, self.heads, -1, -1)
            query = query * query.shape[-1] ** -0.5
            # Multiplying by a whole interval table and then picking spares a vector for each pair of events.
            by_interval = torch.einsum("bhid,hrd->bhir", query, interval_keys)
            logits = query @ (key + position_keys[:, :length]).mT + by_interval.gather(3, interval)
            weights = self.dropout((logits + future_mask(length, logits)).softmax(-1))
            per_interval = torch.zeros_like(by_interval, dtype=weights.dtype).scatter_add_(3, interval, weights)
            mixed = weights @ (value + position_values[:, :length])
            outputs.append(self.join(mixed + torch.einsum("bhir,hrd->bhid", per_interval, interval_values)))
        return self.merge(history.unpad(outputs))


class TiSASRec(SequentialModel):
    """SASRec whose keys and values also get embeddings of positions and of r_ij = min(k, |t_i - t_j| // g).

    Departures. g is the smallest non-zero gap among the window's events up to i; the authors' code takes
    it from the whole history, held-out events included. Dropout on the four tables is drawn once for a
    step. Blocks, positions and the default loss are as in our SASRec.
    """

    paper = "Li, Wang and McAuley, WSDM 2020"
    needs = SequentialModel.needs | {"time"}
    recipe = SequenceRecipe(loss="sampled_softmax", lr=3e-3, batch_size=256)
    search = {"lr": Between(1e-3, 1e-2, log=True), "dropout": Between(0.1, 0.7), "longest_interval": [16, 64, 256]}

    def __init__(
        self,
        schema: Schema,
        *,
        dim: Count = 64,
        blocks: Count = 1,
        heads: Count = 1,
        length: Count = 50,
        longest_interval: Count = 256,
        dropout: Rate = 0.5,
    ) -> None:
        super().__init__(schema)
        self.length, self.longest_interval, self.scale = length, longest_interval, dim**0.5
        self.items = Table(schema.n_items, dim, std=0.02)
        self.position_keys, self.position_values = (Table(length, dim, std=0.02) for _ in range(2))
        self.interval_keys, self.interval_values = (Table(longest_interval + 1, dim, std=0.02) for _ in range(2))
        self.dropout = Dropout(dropout)
        self.layers = nn.ModuleList(
            TransformerBlock(IntervalAttention(dim, heads, dropout), dim, 1, dropout) for _ in range(blocks)
        )
        self.norm = nn.LayerNorm(dim)

    def intervals(self, times: Tensor) -> Tensor:
        """[b, L] to r_ij as [b, L, L]."""
        gaps = times.diff(prepend=times[:, :1])
        unit = gaps.masked_fill(gaps <= 0, torch.iinfo(gaps.dtype).max).cummin(1).values
        return ((times[:, :, None] - times[:, None]).abs() // unit[:, :, None]).clamp(max=self.longest_interval)

    def encode_events(self, history: History) -> Tensor:
        intervals = [self.intervals(times) for times in history.pad(history.times)]
        shared = (self.position_keys, self.position_values, self.interval_keys, self.interval_values)
        tables = [self.dropout(table()) for table in shared]
        x = self.dropout(self.items(history.items) * self.scale)
        for layer in self.layers:
            x = layer(x, history, intervals, tables)
        return self.norm(x)
