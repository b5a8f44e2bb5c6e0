"""YAML files of settings, checked against a pydantic model."""

import logging
import math
from collections.abc import Iterator
from difflib import get_close_matches
from pathlib import Path
from typing import Any, TypeVar, get_args

import yaml
from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from uav_seg.errors import InputError
from uav_seg.io.text.files import read_text

log = logging.getLogger(__name__)

Model = TypeVar("Model", bound=BaseModel)
Location = tuple[int | str, ...]  # of a key, through its groups

FORMAT_VERSION = 1
MAX_CHARACTERS = 5_000_000  # YAML is slow to read, and a longer file is some other file
PLAIN_WORDS = {  # where pydantic would speak of Python's types
    **dict.fromkeys(["tuple_type", "list_type"], "should be a list, as in [1, 2]"),
    **dict.fromkeys(["model_type", "dict_type"], "should be a group of `key: value` lines"),
    **dict.fromkeys(["float_type", "float_parsing"], "should be a number, with a decimal point and no unit"),
    **dict.fromkeys(["int_type", "int_parsing", "int_from_float"], "should be a whole number"),
}


def read_settings(path: str | Path, model: type[Model]) -> Model:
    """Reads a YAML (or JSON) file. It may state its format's `version`; an empty file gives the defaults."""
    text = read_text(path, "replace").replace("\u00a0", " ").expandtabs(4)  # as pasted; YAML takes only spaces
    if len(text) > MAX_CHARACTERS:
        raise InputError(f"{path}: is too long for settings; the limit is {MAX_CHARACTERS:,} characters")
    try:
        documents = [item for item in yaml.load_all(text, _Loader) if item is not None]
    except yaml.MarkedYAMLError as error:
        line = f"line {error.problem_mark.line + 1}: " if error.problem_mark else ""
        raise InputError(f"{path}: {line}not valid YAML: {error.problem}") from error
    except Exception as error:  # on a value that does not suit its tag, PyYAML raises errors of every kind
        raise InputError(f"{path}: not valid YAML: {' '.join(str(error).split())[:120]}") from error
    values = documents[0] if documents else {}
    if len(documents) > 1 or not isinstance(values, dict):
        raise InputError(f"{path}: must hold one set of `key: value` lines")
    version = values.pop("version", FORMAT_VERSION)
    if version not in (FORMAT_VERSION, str(FORMAT_VERSION)):
        raise InputError(f"{path}: version {version!r} is not supported; this release reads version {FORMAT_VERSION}")
    for name, field in model.model_fields.items():
        if isinstance(field.default, BaseModel) and values.get(name, {}) is None:
            del values[name]  # a group whose lines are all commented out
    settings = validate_settings(values, model, str(path))
    if not documents:
        log.warning("%s holds no settings, so the defaults apply", path)
    return settings


def validate_settings(values: Any, model: type[Model], source: str) -> Model:
    """`values` as a `model`, or an InputError that starts with `source` and names the first wrong key."""
    try:
        return model.model_validate(values)
    except ValidationError as error:
        # A mistyped key also shows as a missing one, and the mistyped one is the cause.
        first = min(error.errors(), key=lambda problem: problem["type"] != "extra_forbidden")
        raise InputError(f"{source}: {_describe(first, model)}") from error


class _Loader(yaml.SafeLoader):
    """Refuses a repeated key, which YAML readers settle by silently dropping the first value."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict:
        seen = set()
        for key, _ in node.value:
            name = str(self.construct_object(key)) if key.tag.endswith(":int") else str(key.value)  # 02 is 2
            if name in seen:
                raise yaml.MarkedYAMLError(problem=f"the key '{key.value}' is given twice", problem_mark=key.start_mark)
            seen.add(name)
        return super().construct_mapping(node, deep)


# YAML 1.1 reads 010 as 8, 1:30 as 90, and yes as true, which pydantic takes for 1.
# Such values stay text, and the model reads or refuses them.
def _plain_scalar(loader: _Loader, node: yaml.ScalarNode) -> int | str:
    return int(node.value) if node.value.lstrip("+-").isdigit() else node.value


_Loader.add_constructor("tag:yaml.org,2002:int", _plain_scalar)
_Loader.add_constructor("tag:yaml.org,2002:bool", _plain_scalar)


def _describe(problem: ErrorDetails, model: type[BaseModel]) -> str:
    key = ".".join(str(part) for part in problem["loc"] if part != "[key]")[:120]
    if problem["type"] == "extra_forbidden":
        return f"unknown key '{key}'; the nearest valid one is '{_nearest_key(problem['loc'], model)}'"
    if problem["type"] == "missing" and isinstance(problem["loc"][-1], int):
        return f"'{key.rpartition('.')[0]}' has too few values"
    if problem["type"] == "missing":
        return f"'{key}' is missing"
    if problem["type"] == "too_long":
        return f"'{key}' has too many values: the most is {problem['ctx']['max_length']:,}"
    if problem["input"] is None:
        return f"'{key}' has no value"
    message = PLAIN_WORDS.get(problem["type"]) or problem["msg"].removeprefix("Value error, ").removeprefix("Input ")
    if isinstance(problem["input"], float) and math.isnan(problem["input"]):
        message = "should be a number"
    given = f", but is {problem['input']!r:.60}" if isinstance(problem["input"], (str, int, float)) else ""
    return f"{key}: {message}{given}" if key else message


def _nearest_key(location: Location, model: type[BaseModel]) -> str:
    """Prefers a key of the same group, then one that was put in the wrong group."""
    group, inner = location[:-1], model
    for part in group:
        if field := inner.model_fields.get(str(part)):  # or else it is a place in a list, or a name of the user's
            inner = next(_models_in(field.annotation), inner)
    siblings = [(*group, field.alias or name) for name, field in inner.model_fields.items()]
    for candidates, cutoff in ((siblings, 0.8), (list(_keys(model)), 0.8), (siblings, 0.0)):
        by_name = {str(key[-1]): key for key in reversed(candidates)}
        if match := get_close_matches(str(location[-1]).lower(), by_name, n=1, cutoff=cutoff):
            return ".".join(map(str, by_name[match[0]]))
    return ""


def _keys(model: type[BaseModel]) -> Iterator[Location]:
    for name, field in model.model_fields.items():
        yield (field.alias or name,)
        for inner in _models_in(field.annotation):
            yield from ((field.alias or name, *key) for key in _keys(inner))


def _models_in(annotation: Any) -> Iterator[type[BaseModel]]:
    for argument in get_args(annotation):
        yield from _models_in(argument)
    if not get_args(annotation) and isinstance(annotation, type) and issubclass(annotation, BaseModel):
        yield annotation
