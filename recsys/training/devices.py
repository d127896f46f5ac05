"""Where a run computes, and in what precision."""

from dataclasses import dataclass

import torch

from recsys.core.errors import UserError
from recsys.core.settings import TrainerSettings


@dataclass(frozen=True)
class Placement:
    on_gpu: bool
    ranks: int = 1
    rank: int = 0
    nodes: int = 1

    @property
    def ranks_here(self) -> int:
        return self.ranks // self.nodes

    @property
    def alone(self) -> "Placement":
        return Placement(self.on_gpu)

    @property
    def device(self) -> torch.device:
        return torch.device("cuda", self.rank % self.ranks_here) if self.on_gpu else torch.device("cpu")


def place(trainer: TrainerSettings, rank: int = 0) -> Placement:
    present = torch.cuda.device_count()
    if trainer.gpus and trainer.gpus > present:
        raise UserError(
            f"trainer.gpus={trainer.gpus}, but this machine has {present} GPU{'s' * (present != 1)}. "
            f"Set trainer.gpus={present}, or trainer=ddp_cpu for two CPU ranks."
        )
    if trainer.gpus and trainer.cpu_ranks > 1:
        raise UserError("trainer.gpus and trainer.cpu_ranks (trainer=ddp_cpu) exclude each other. Keep one.")
    gpus = min(present, trainer.cpu_ranks == 1) if trainer.gpus is None else trainer.gpus
    return Placement(gpus > 0, (gpus or trainer.cpu_ranks) * trainer.num_nodes, rank, trainer.num_nodes)


def product_dtype(trainer: TrainerSettings, placement: Placement) -> torch.dtype:
    """The type of training's large matrix products: by default bfloat16 where the hardware has it."""
    if trainer.precision != "auto":
        return getattr(torch, trainer.precision)
    if placement.on_gpu:
        native = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        native = bool(torch.cpu.get_capabilities().get("avx512_bf16"))
    return torch.bfloat16 if native else torch.float32
