"""Which evaluator a protocol calls for."""

from recsys.data.module import DataModule
from recsys.evaluation.evaluator import Evaluator
from recsys.evaluation.policy.replay import Replay
from recsys.evaluation.policy.rerank import Rerank
from recsys.evaluation.protocol import Protocol


def build_evaluator(data: DataModule, part: int, protocol: Protocol, chunk: int = 0) -> Evaluator:
    if protocol.mode != "policy":
        return Evaluator(data, part, protocol, chunk)
    method = protocol.record["policy"]["method"]
    if method != "simulator":
        return (Replay if method == "replay" else Rerank)(data, part, protocol)
    from recsys.evaluation.policy.simulated import Simulated  # imports Gymnasium

    return Simulated(data, part, protocol)
