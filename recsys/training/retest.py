"""`recsys evaluate`: test a saved model again, under its own or other evaluation settings."""

from pathlib import Path
from typing import Any

from recsys.core.errors import UserError
from recsys.core.settings import Settings
from recsys.data.dataset import load_dataset
from recsys.data.log import TEST
from recsys.data.module import DataModule
from recsys.evaluation.baseline import baseline_metrics
from recsys.evaluation.choice import build_evaluator
from recsys.evaluation.protocol import settle_protocol
from recsys.evaluation.scorer import Scorer
from recsys.serving.store import load_model
from recsys.training.devices import place
from recsys.training.job import check_output


def retest(folder: Path, settings: Settings) -> dict[str, Any]:
    saved = load_model(folder)
    if settings.data.split.name == "stream":
        raise UserError(f"{folder} is a stream, whose model changes from chunk to chunk. Run it again with train.")
    if saved.manifest["fit_through"] == TEST:
        raise UserError(f"{folder} was refitted on every event (refit=all), so its test data is no longer held out.")
    dataset = load_dataset(settings.data)
    if dataset.facts["id"] != saved.manifest["protocol"]["data"]:
        raise UserError(f"The data, its filters or its split are not those that {folder} was trained on. Restore them.")
    protocol, device = settle_protocol(settings, dataset), place(settings.trainer).device
    check_output(saved.name, protocol)
    data = DataModule(dataset, device, saved.manifest["fit_through"], saved.model.schema)
    evaluator = build_evaluator(data, TEST, protocol)
    evaluation = evaluator.evaluate(Scorer(saved.name, saved.model.to(device), data.train.support), lists=True)
    return {
        "model": saved.name,
        "data": settings.data.name,
        "seed": settings.seed,
        "synthetic": dataset.facts["synthetic"],
        "protocol": protocol.record,
        "counts": {"test_cases": len(evaluator.cases)} | evaluator.cases.counts,
        "test": evaluation.metrics,
        "baseline": {"test": baseline_metrics(evaluator, data.train)},
    }
