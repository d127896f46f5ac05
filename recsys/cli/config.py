"""From overrides to checked settings, through Hydra."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from typing import Any

from hydra._internal.config_loader_impl import ConfigLoaderImpl
from hydra._internal.utils import create_config_search_path
from hydra.core.config_search_path import ConfigSearchPath
from hydra.core.object_type import ObjectType
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Quote, QuotedString
from hydra.core.plugins import Plugins
from hydra.errors import HydraException, MissingConfigException, OverrideParseException
from hydra.plugins.config_source import ConfigResult, ConfigSource
from hydra.plugins.search_path_plugin import SearchPathPlugin
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from recsys.core.errors import UserError, suggest
from recsys.core.paths import conf_root
from recsys.core.settings import Settings, check
from recsys.models.registry import builtin_models, default_arguments, model_class, model_file


class CodeDefaults(ConfigSource):
    """Serves the defaults that stand in code as configs: `settings`, and `model/NAME` for each model file.

    A model is imported only when it is chosen.
    """

    def __init__(self, provider: str, path: str) -> None:
        super().__init__(provider, path)

    @staticmethod
    def scheme() -> str:
        return "recsys"

    def available(self) -> bool:
        return True

    def is_group(self, config_path: str) -> bool:
        return config_path in ("", "model")

    def is_config(self, config_path: str) -> bool:
        group, _, name = config_path.removesuffix(".yaml").rpartition("/")
        return (group, name) == ("", "settings") or (group == "model" and model_file(name) is not None)

    def list(self, config_path: str, results_filter: ObjectType | None) -> Any:
        return sorted(builtin_models()) if config_path == "model" and results_filter != ObjectType.GROUP else []

    def load_config(self, config_path: str) -> ConfigResult:
        group, _, name = config_path.removesuffix(".yaml").rpartition("/")
        values = default_arguments(name) if group else Settings().model_dump(mode="json")
        return ConfigResult(self.provider, self.full_path(), OmegaConf.create(values), {"package": None})


class CodeDefaultsPath(SearchPathPlugin):
    def manipulate_search_path(self, search_path: ConfigSearchPath) -> None:
        search_path.append("recsys", "recsys://")


@cache
def register_plugins() -> None:
    Plugins.instance().register(CodeDefaults)
    Plugins.instance().register(CodeDefaultsPath)


def compose(overrides: Sequence[str], with_model: bool = True) -> Settings:
    """Like `hydra.compose`, but it leaves alone any Hydra application that the caller is running."""
    register_plugins()
    loader = ConfigLoaderImpl(create_config_search_path(str(conf_root())))
    overrides = [quoted(override) for override in overrides] + ([] if with_model else ["~model"])
    with plain_errors(overrides):
        config = loader.load_configuration("config", overrides, RunMode.RUN, from_shell=False)
        return to_settings(config)


def to_settings(config: DictConfig) -> Settings:
    ours = OmegaConf.masked_copy(config, [str(key) for key in config if key != "hydra"])
    values: Any = OmegaConf.to_container(ours, resolve=True)
    return check(Settings, values)


def key_of(override: str) -> str:
    return override.partition("=")[0].lstrip("+~")


def quoted(override: str) -> str:
    """Quote a value that Hydra's grammar would refuse, such as a path with brackets or accents."""
    key, equals, value = override.partition("=")
    if not equals and not key.startswith("~"):
        raise UserError(f"{override!r} is not of the form key=value.")
    if key == "data.split":
        raise UserError(f"Choose a split with a slash: data/split=NAME, as in data/split={value}.")
    try:
        OverridesParser.create().parse_override(override)
    except (OverrideParseException, HydraException):
        return f"{key}={literal(value)}"
    return override


def literal(text: str) -> str:
    return QuotedString(text, Quote.single).with_quotes()


@contextmanager
def plain_errors(overrides: Sequence[str]) -> Iterator[None]:
    """Hydra's own advice for a mistyped key is to add it with +, which would only hide the typo."""
    try:
        yield
    except MissingConfigException as error:
        group, _, name = str(error.missing_cfg_file).rpartition("/")
        if group == "model":
            model_class(name)
        raise UserError(f"There is no {group}={name}. {suggest(name, error.options or [])}") from None
    except (HydraException, OmegaConfBaseException) as error:
        if isinstance(error.__cause__, UserError):
            raise error.__cause__ from None
        if mistyped := re.match(r"Could not override '([^']+)'", str(error)):
            raise UserError(_unknown_key(mistyped[1], overrides)) from None
        if str(error).startswith("Ambiguous value"):
            advice = "Add -m to run each value in turn, or write a list as key=[a,b]."
            raise UserError(f"{str(error).splitlines()[0]}. {advice}") from None
        raise UserError(str(error).strip()) from None


def _unknown_key(key: str, overrides: Sequence[str]) -> str:
    if key.startswith("model."):
        chosen = dict(override.partition("=")[::2] for override in overrides)
        names = chosen["model"].split(",") if "model" in chosen else [compose([]).model["name"]]
        for name in filter(model_file, names):
            arguments = [f"model.{argument}" for argument in default_arguments(name) if argument != "name"]
            if key not in arguments:
                return f"{key}: {name} has no such setting. {suggest(key, arguments) if arguments else 'It has none.'}"
        return f"{key}: the model has no such setting. `recsys models NAME` lists them."
    known = ["model", "experiment", "data/split", *_keys(Settings().model_dump())]
    return f"{key}: no such setting. {suggest(key, known)}"


def _keys(values: dict[str, Any], prefix: str = "") -> Iterator[str]:
    for key, value in values.items():
        yield prefix + key
        if isinstance(value, dict):
            yield from _keys(value, f"{prefix}{key}.")
