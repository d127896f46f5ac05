"""What is known about the catalogue and the users, apart from their events."""

from dataclasses import dataclass
from functools import cached_property

import pyarrow as pa
import pyarrow.compute as pc
import torch
from torch import Tensor

from recsys.core.field_settings import FieldSettings
from recsys.core.fields import Field, Side, encode_fields, to_tensor
from recsys.core.ragged import Ragged

# What a model may need, and how data comes to have it.
TRAITS = {
    "users": "a user column (data.columns.user)",
    "items": "an item column (data.columns.item)",
    "history": "a user or session column (data.columns.user, data.columns.session)",
    "order": "a split that keeps the order of events (data/split=leave_one_out, time or last_days)",
    "time": "a time column (data.columns.time)",
    "ratings": "a rating column (data.columns.rating)",
    "labels": "a label column (data.columns.label)",
    "relations": "a table of relations between items (data.relations)",
    "categories": "an item table with a category column (data.items)",
    "titles": "an item table with a title column (data.items)",
    "vectors": "a table of item vectors (data.vectors) or a folder of pictures (data.images)",
}


@dataclass(frozen=True)
class Schema:
    """An item's number is its row in `items`, and a user's its row in `users`, whose row 0 is nobody."""

    items: pa.Table
    users: pa.Table
    relations: pa.Table  # head, relation, tail, as numbers; entities below n_items are the items
    relation_names: list[str]
    fields: list[Field]
    traits: frozenset[str]

    @property
    def n_items(self) -> int:
        return len(self.items)

    @property
    def n_users(self) -> int:
        """Rows that a user table needs, nobody's included."""
        return len(self.users)

    @property
    def n_entities(self) -> int:
        return max(self.n_items, int(self.triples[:, ::2].max()) + 1 if len(self.triples) else 0)

    @cached_property
    def triples(self) -> Tensor:
        """[R, 3] of head, relation and tail: the tail is on the head's list."""
        return torch.stack([to_tensor(self.relations[name]) for name in ("head", "relation", "tail")], dim=1)

    def fields_of(self, side: Side) -> list[Field]:
        return [field for field in self.fields if field.side == side]

    @cached_property
    def item_codes(self) -> Tensor:
        return encode_fields(self.fields_of("item"), self.items, self.n_items)

    @cached_property
    def user_codes(self) -> Tensor:
        return encode_fields(self.fields_of("user"), self.users, self.n_users)

    @property
    def n_categories(self) -> int:
        """Rows that a category table needs: row 0 is for items without one."""
        return self._category_codes[1]

    @property
    def main_category(self) -> Tensor:
        """[n_items], the first that each item lists."""
        return self._category_codes[0][:, 0]

    @cached_property
    def categories(self) -> Ragged:
        """All of each item's categories."""
        codes = self._category_codes[0]
        item, slot = codes.nonzero(as_tuple=True)
        return Ragged.from_pairs(item, codes[item, slot], self.n_items, self.n_categories)

    @cached_property
    def item_vectors(self) -> Tensor:
        """[n_items, width], the user's own vectors; zeros for an item without one."""
        column = self.items["vector"]
        given = to_tensor(column.is_valid(), torch.bool)
        values = to_tensor(pc.list_flatten(column), torch.float32).view(-1, column.type.list_size)
        return values.new_zeros(self.n_items, values.shape[1]).index_put_((given,), values)

    @cached_property
    def category_field(self) -> Field:
        """The whole catalogue's categories, which `data.fields.*` never folds."""
        return Field.fit("category", "item", self.items["category"], FieldSettings())

    @cached_property
    def _category_codes(self) -> tuple[Tensor, int]:
        if "category" not in self.items.column_names:
            return torch.zeros(self.n_items, 1, dtype=torch.int64), 1
        return self.category_field.encode(self.items["category"]).long(), self.category_field.size


def id_fields(traits: frozenset[str], n_users: int, n_items: int) -> list[Field]:
    """The user and the item, where the data has them, as fields whose codes are their numbers."""
    sizes: dict[Side, int] = {"user": n_users, "item": n_items}
    return [Field(side, side, unnamed=size - 1) for side, size in sizes.items() if f"{side}s" in traits]
