"""Finds a model by its file's name, and reads its settings from its constructor and recipe."""

import importlib
import importlib.util
import inspect
import os
import sys
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, get_type_hints

from pydantic import create_model

from recsys.core.errors import UserError, suggest
from recsys.core.options import Options
from recsys.core.settings import check

if TYPE_CHECKING:
    from recsys.core.schema import Schema
    from recsys.models.base import Recommender

PACKAGE = Path(__file__).parent


def builtin_models() -> dict[str, Path]:
    return {path.stem: path for path in sorted(PACKAGE.glob("*/[a-z]*.py")) if path.stem != "family"}


def model_file(name: str) -> Path | None:
    """A built-in model's file, or else NAME.py in $RECSYS_MODELS or the working folder."""
    folders = [Path(folder) for folder in (os.environ.get("RECSYS_MODELS"), ".") if folder]
    own = (folder.resolve() / f"{name}.py" for folder in folders if name.isidentifier())
    return builtin_models().get(name) or next((path for path in own if path.is_file()), None)


def model_class(name: str) -> type["Recommender"]:
    from recsys.models.base import Recommender

    path = model_file(name)
    if path is None:
        raise UserError(
            f"There is no model {name!r}. {suggest(name, builtin_models())}\n"
            f"A model of your own is {name}.py in the working folder or in $RECSYS_MODELS."
        )
    if path.is_relative_to(PACKAGE):
        module = importlib.import_module(f"recsys.models.{path.parent.name}.{name}")
    else:
        module = _import_file(path, path.stat().st_mtime_ns)
    found = [
        value
        for value in vars(module).values()
        if inspect.isclass(value) and issubclass(value, Recommender) and value.__module__ == module.__name__
    ]
    if not found:
        raise UserError(f"{path} defines no subclass of Recommender.")
    return found[-1]


def default_arguments(name: str) -> dict[str, Any]:
    return {"name": name} | _options(model_class(name))().model_dump(mode="json")


def checked_arguments(settings: dict[str, Any]) -> dict[str, Any]:
    """Every argument of the model that `settings` names, checked, with the defaults filled in."""
    given = {key: value for key, value in settings.items() if key != "name"}
    return check(_options(model_class(settings["name"])), given, "model.").model_dump()


def check_needs(name: str, traits: frozenset[str]) -> None:
    from recsys.core.schema import TRAITS

    missing = sorted(model_class(name).needs - traits)
    if missing:
        raise UserError(
            f"model={name} needs {' and '.join(TRAITS[trait] for trait in missing)}, which this data lacks."
        )


def build_model(settings: dict[str, Any], schema: "Schema", batch_size: int | None = None) -> "Recommender":
    kind, arguments = model_class(settings["name"]), checked_arguments(settings)
    check_needs(settings["name"], schema.traits)
    recipe = {key: arguments.pop(key) for key in (type(kind.recipe).model_fields if kind.recipe else ())}
    model = kind(schema, **arguments)
    if kind.recipe:
        model.recipe = type(kind.recipe)(**recipe | {"batch_size": batch_size or recipe["batch_size"]})
        for parameter in model.parameters() if model.recipe.init_std else ():
            if parameter.ndim > 1:
                parameter.data.normal_(std=model.recipe.init_std)
    return model


def _options(kind: type["Recommender"]) -> type[Options]:
    hints = get_type_hints(kind.__init__, include_extras=True)
    fields: dict[str, Any] = {
        name: (hints.get(name, Any), parameter.default)
        for name, parameter in inspect.signature(kind.__init__).parameters.items()
        if parameter.default is not parameter.empty
    }
    for name, field in type(kind.recipe).model_fields.items() if kind.recipe else ():
        fields[name] = (field.rebuild_annotation(), getattr(kind.recipe, name))
    return create_model(kind.__name__, __base__=Options, **fields)


@cache
def _import_file(path: Path, modified: int) -> Any:
    spec = importlib.util.spec_from_file_location(f"recsys_user_{path.stem}", path)
    assert spec and spec.loader
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module
