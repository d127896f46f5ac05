"""Boosted trees over field codes: fitted by LightGBM, then kept and read as tensors."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np
import torch
from torch import Tensor, nn

if TYPE_CHECKING:
    from lightgbm import Booster

MOST_LEAVES = 31  # a bit each, in an int32
SLOT_SPAN = 2**32

Node = dict[str, Any]


def boost(
    codes: Tensor,
    labels: Tensor,
    categorical: list[bool],
    trees: int,
    leaves: int,
    shrinkage: float,
    slot_share: float = 1.0,
) -> "Booster":
    """`categorical` says for each slot whether its codes are names, or else in order."""
    import lightgbm

    settings = {
        "objective": "binary",
        "num_leaves": leaves,
        "learning_rate": shrinkage,
        "feature_fraction": slot_share,
        "seed": torch.initial_seed() % 2**31,
        # The defaults all but forbid splits on ids, most of which have few rows.
        "min_data_per_group": 5,
        "cat_smooth": 1,
        "max_cat_threshold": 256,
        "use_missing": False,
        "num_threads": torch.get_num_threads(),
        "deterministic": True,
        "force_col_wise": True,
        "verbosity": -1,
    }
    names = np.flatnonzero(categorical).tolist()
    rows = lightgbm.Dataset(codes.cpu().numpy(), labels.cpu().numpy(), categorical_feature=names)
    return lightgbm.train(settings, rows, trees)


class Forest(nn.Module):
    """Finds a row's leaves without walking the trees, as QuickScorer does (Lucchese et al., SIGIR 2015).

    Each slot's code rules out some leaves of each tree, and one leaf survives all the slots. Codes that no
    split tells apart share a row of `allowed`, so memory follows the trees and not the vocabularies.
    """

    starts: Tensor  # [runs], ascending: slot * SLOT_SPAN + the first code of each run of codes
    allowed: Tensor  # [runs, trees], a bit for each leaf that the run leaves possible

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("starts", torch.zeros(0, dtype=torch.int64))
        self.register_buffer("allowed", torch.zeros(0, 0, dtype=torch.int32))

    def take(self, booster: "Booster") -> None:
        trees = [tree["tree_structure"] for tree in booster.dump_model()["tree_info"]]
        splits = [(tree, node, _left_runs(node)) for tree, root in enumerate(trees) for node in _splits(root)]
        slot_starts = np.arange(booster.num_feature() + 1) * SLOT_SPAN
        starts = np.unique(np.concatenate([slot_starts, *(bounds for *_, bounds in splits)]))
        allowed = np.tile(np.array([_leaves(root) for root in trees], np.int32)[:, None], len(starts))
        for tree, node, bounds in splits:
            runs = slice(*starts.searchsorted(slot_starts[node["split_feature"] :][:2]))
            goes_left = bounds.searchsorted(starts[runs], side="right") % 2 == 1
            allowed[tree, runs] &= ~np.where(goes_left, _leaves(node["right_child"]), _leaves(node["left_child"]))
        self.starts = torch.from_numpy(starts).to(self.starts.device)
        self.allowed = torch.from_numpy(allowed.T.copy()).to(self.starts.device)

    def forward(self, codes: Tensor) -> Tensor:
        """[B, slots] to [B, trees]: each tree's leaf."""
        keys = codes + torch.arange(codes.shape[1], device=codes.device) * SLOT_SPAN
        first, *others = (torch.searchsorted(self.starts, keys, right=True) - 1).T.contiguous()
        bit = self.allowed.index_select(0, first)
        for runs in others:
            bit &= self.allowed.index_select(0, runs)
        # The exponent of a power of two says which bit is set.
        return (bit.float().view(torch.int32) >> 23) - 127


def _splits(node: Node) -> Iterator[Node]:
    if "left_child" in node:
        yield node
        yield from _splits(node["left_child"])
        yield from _splits(node["right_child"])


def _leaves(node: Node) -> int:
    if "left_child" in node:
        return _leaves(node["left_child"]) | _leaves(node["right_child"])
    return 1 << node.get("leaf_index", 0)


def _left_runs(node: Node) -> np.ndarray:
    """The start and the end, in turn, of each run of keys that goes left."""
    if node["decision_type"] == "==":
        codes = np.sort(np.array(str(node["threshold"]).split("||"), np.int64))
        bounds = np.stack([codes, codes + 1], axis=1).ravel()
    else:
        bounds = np.array([0, int(node["threshold"]) + 1])
    return node["split_feature"] * SLOT_SPAN + bounds
