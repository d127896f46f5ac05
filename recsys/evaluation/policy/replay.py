"""Off-policy estimates of the click rate, from a log that records each shown item's propensity."""

import torch

from recsys.core.fields import to_tensor
from recsys.data.feedback import Feedback
from recsys.evaluation.cases import Cases
from recsys.evaluation.evaluator import Evaluation
from recsys.evaluation.policy.agent import PolicyEvaluator, deployed
from recsys.evaluation.policy.estimators import weighted_rate
from recsys.evaluation.scorer import Scorer


class Replay(PolicyEvaluator):
    """At each row the policy picks one item of the catalogue, and the row matches if that is the logged one.

    `replay` (Li et al., WSDM 2011) keeps a match with chance min(p) / p, which makes any log uniform.
    The policy learns from the kept rows alone. `snips` weights every match by 1 / p and normalises.
    Both assume that every item could have been shown; `mean_weight` is near 1 if so.
    """

    def build_cases(self) -> Cases:
        logged = to_tensor(self.data.dataset.events["propensity"], torch.float64)[self.data.part == self.part]
        luck = torch.rand(len(logged), generator=torch.Generator().manual_seed(self.seed))
        self.propensity = logged.to(self.data.device)
        self.survives = (luck < logged.min() / logged).to(self.data.device)
        return self.logged_cases()

    def evaluate(self, scorer: Scorer, lists: bool = False) -> Evaluation:
        cases, logged, clicks = self.cases, self.cases.targets.values, self.cases.truth
        assert clicks is not None
        catalogue = torch.arange(self.data.schema.n_items, device=logged.device)
        chosen = torch.empty_like(logged)
        with deployed(scorer, self.seed) as agent:
            for rows in torch.arange(len(cases), device=logged.device).split(self.options.update_every):
                slate = agent.act(cases.query[rows], catalogue.expand(len(rows), -1), 1)
                chosen[rows] = slate.items[:, 0]
                keep = (chosen[rows] == logged[rows]) & self.survives[rows]
                kept = rows[keep]
                candidates = catalogue.expand(len(kept), -1)
                agent.learn(Feedback(cases.owner[kept], cases.query[kept], candidates, slate[keep], clicks[kept, None]))
        matches = chosen == logged
        weights = matches / self.propensity
        metrics = weighted_rate("snips", clicks, weights)
        metrics |= weighted_rate("replay", clicks, matches & self.survives)
        metrics |= {"mean_weight": float(weights.mean()), "logged_ctr": float(clicks.mean())}
        outcome = {"user": cases.query.user, "target": logged, "label": clicks, "chosen": chosen}
        return Evaluation(metrics, outcome | {"propensity": self.propensity})
