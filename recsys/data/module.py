"""The LightningDataModule: owns the split, hands out its parts, and feeds a stage its batches."""

from collections.abc import Callable, Iterator
from functools import cached_property

import torch
from pytorch_lightning import LightningDataModule
from torch import Tensor

from recsys.core.batch import Batch
from recsys.core.corpus import Corpus
from recsys.core.fields import encode_fields, to_tensor
from recsys.core.schema import Schema
from recsys.core.settings import DataSettings
from recsys.data.dataset import Dataset, load_dataset
from recsys.data.features import fit_fields
from recsys.data.log import TEST, TRAIN
from recsys.data.samplers import NegativeSampler
from recsys.data.views import View


class DataModule(LightningDataModule):
    """Models train on the parts up to `fit_through`, and feature codes are fitted on those rows alone."""

    def __init__(
        self,
        dataset: Dataset,
        device: torch.device | str = "cpu",
        fit_through: int = TRAIN,
        schema: Schema | None = None,
    ) -> None:
        super().__init__()
        self.dataset, self.device, self.fit_through = dataset, torch.device(device), fit_through
        self.part = to_tensor(dataset.events["part"], torch.int8)
        self.schema = schema or self._fit_schema()
        self._corpora: dict[int, Corpus] = {}

    @classmethod
    def from_settings(cls, settings: DataSettings, device: torch.device | str = "cpu") -> "DataModule":
        return cls(load_dataset(settings), device)

    def refitted(self, fit_through: int) -> "DataModule":
        return DataModule(self.dataset, self.device, fit_through)

    @property
    def train(self) -> Corpus:
        return self.corpus(self.fit_through)

    def corpus(self, through: int) -> Corpus:
        """The events of every part up to this one."""
        if through not in self._corpora:
            events, rows = self.dataset.events, self.part <= through

            def column(name: str, dtype: torch.dtype = torch.int64) -> Tensor:
                return to_tensor(events[name].filter(rows.numpy()), dtype).to(self.device)

            item = column("item")
            # Under a time cut a part is a prefix, and the corpora share one copy of the codes.
            context = self._context[: len(item)] if rows[: len(item)].all() else self._context[rows]
            self._corpora[through] = Corpus(
                schema=self.schema,
                user=column("user"),
                item=item,
                time=column("time") if "time" in events.column_names else item.new_zeros(1).expand(len(item)),
                owner=column("owner"),
                n_owners=len(self.dataset.owners),
                positive=column("label", torch.bool) if "label" in events.column_names else item >= 0,
                rating=column("rating", torch.float32) if "rating" in events.column_names else None,
                context=context.to(self.device),
                admitted=(self.dataset.facts["admitted_items"] or [None])[-1 if through == TEST else 0],
            )
        return self._corpora[through]

    def events_of(self, part: int) -> Tensor:
        """Where this part's events stand in `corpus(part)`."""
        return (self.part[self.part <= part] == part).nonzero()[:, 0].to(self.device)

    def feed(self, view: View, next_seed: Callable[[], int], rank: int = 0, ranks: int = 1) -> None:
        """Make `view` the source of training batches. An epoch's batches follow from its seed alone."""
        view.bind(self.train, NegativeSampler(self.train, view.sampling) if view.sampling else None)
        self._loader = _Loader(view, next_seed, rank, ranks)

    def train_dataloader(self) -> "_Loader":
        return self._loader

    def transfer_batch_to_device(self, batch: Batch, device: torch.device, dataloader_idx: int) -> Batch:
        return batch  # it was made there

    @cached_property
    def _context(self) -> Tensor:
        return encode_fields(self.schema.fields_of("context"), self.dataset.context, len(self.part))

    def _fit_schema(self) -> Schema:
        dataset = self.dataset
        fields = fit_fields(dataset, (self.part <= self.fit_through).numpy())
        names, traits = dataset.facts["relation_names"], frozenset(dataset.facts["traits"])
        return Schema(dataset.items, dataset.users, dataset.relations, names, fields, traits)


class _Loader:
    """Every rank builds the same whole batch and keeps its share, so all take the same number of steps."""

    def __init__(self, view: View, next_seed: Callable[[], int], rank: int, ranks: int) -> None:
        self.view, self.next_seed, self.rank, self.ranks = view, next_seed, rank, ranks

    def __len__(self) -> int:
        return len(self.view)

    def __iter__(self) -> Iterator[Batch]:
        generator = torch.Generator(self.view.train.device).manual_seed(self.next_seed())
        for batch in self.view.epoch(generator):
            yield batch if self.ranks == 1 else batch.share(self.rank, self.ranks)
