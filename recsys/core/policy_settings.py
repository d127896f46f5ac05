"""The `eval.policy.*` settings."""

from recsys.core.options import Options


class PolicySettings(Options):
    pass
