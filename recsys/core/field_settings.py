"""The `data.fields.*` settings: how feature columns become fields."""

from recsys.core.options import Options


class FieldSettings(Options):
    pass
