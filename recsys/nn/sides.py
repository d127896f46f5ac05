"""An item's fields, or a request's, summed into one vector."""

import torch
from torch import Tensor, nn

from recsys.core.fields import Field
from recsys.core.query import Query
from recsys.core.schema import Schema
from recsys.nn.fields import FieldTable

STD = 0.1


class ItemFields(nn.Module):
    rows: Tensor

    def __init__(self, schema: Schema, width: int, with_id: bool = True) -> None:
        super().__init__()
        self.table = _table(schema.n_items if with_id else 1, schema.fields_of("item"), width)
        first = torch.arange(schema.n_items)[:, None] * with_id
        self.register_buffer("rows", torch.cat([first, schema.item_codes], dim=1), persistent=False)

    def forward(self, items: Tensor) -> Tensor:
        """[...] to [..., width]. A catalogue smaller than the batch is embedded once, and then looked up."""
        if items.numel() > len(self.rows):
            vectors = self.table(self.rows).sum(1).index_select(0, items.flatten())
        else:
            vectors = self.table(self.rows[items.flatten()]).sum(1)
        return vectors.unflatten(0, items.shape)


class RequestFields(nn.Module):
    """The user's fields and the context's, without the user's id."""

    user_rows: Tensor

    def __init__(self, schema: Schema, width: int) -> None:
        super().__init__()
        self.table = _table(1, schema.fields_of("user") + schema.fields_of("context"), width)
        self.register_buffer("user_rows", nn.functional.pad(schema.user_codes, (1, 0)), persistent=False)

    def codes(self, query: Query) -> Tensor:
        return torch.cat([self.user_rows[query.user], query.context], dim=1)

    def forward(self, codes: Tensor) -> Tensor:
        return self.table(codes).sum(1)


def field_names(schema: Schema) -> list[str]:
    """The fields that these two layers read."""
    return [field.name for field in schema.fields if field.side in ("user", "item", "context")]


def _table(first_size: int, fields: list[Field], width: int) -> FieldTable:
    """The fields follow an id, or a constant, as there may be none."""
    sizes, slots = [field.size for field in fields], [field.slots for field in fields]
    scaled = [bool(field.scaling) for field in fields]
    return FieldTable([first_size, *sizes], [1, *slots], width, STD, [False, *scaled])
