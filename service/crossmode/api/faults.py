"""Pydantic's errors as users should see them: a dotted path and a sentence."""

from collections.abc import Iterable, Mapping
from difflib import get_close_matches
from typing import Any

from pydantic import BaseModel

WRONG_SHAPE = {"list_type", "dict_type", "model_type", "model_attributes_type"}
MOST = 20


class Fault(BaseModel, use_attribute_docstrings=True):
    field: str
    """The dotted path of the field, such as `models.0.rank`. Empty for the request as a whole."""
    detail: str
    """What is wrong with it."""


def faults_in(errors: Iterable[Mapping[str, Any]], data: object) -> list[Fault]:
    """`errors` come from validating `data`."""
    found = [(_path(error, data), error) for error in list(errors)[: 10 * MOST]]
    details: dict[str, list[str]] = {}
    for path, error in found:
        # Of the forms that a field may take, speak only of the one that the user meant.
        if any(
            other[: len(path)] == path and (other != path or _is_shape(error) > _is_shape(rival))
            for other, rival in found
        ):
            continue
        details.setdefault(".".join(path), []).append(_sentence(error))
    faults = [
        Fault(field=field, detail=" ".join(dict.fromkeys(said))) for field, said in details.items()
    ]
    return faults[:MOST]


def summary(faults: list[Fault]) -> str:
    return " ".join(f"{f.field}: {f.detail}" if f.field else f.detail for f in faults)


def _is_shape(error: Mapping[str, Any]) -> bool:
    return error["type"] in WRONG_SHAPE


def _path(error: Mapping[str, Any], data: Any) -> tuple[str, ...]:
    """Follow the location through the data, which skips the names of a union's members."""
    location, path = list(error["loc"]), []
    absent = [location.pop()] if error["type"] == "missing" and location else []
    for step in location:
        in_list = isinstance(data, list) and isinstance(step, int) and step < len(data)
        if in_list or (isinstance(data, dict) and step in data):
            path.append(step)
            data = data[step]
    if error["type"].startswith("union_tag"):
        absent = [error["ctx"]["discriminator"].strip("'")]
    return tuple(str(step) for step in (*path, *absent))


def _sentence(error: Mapping[str, Any]) -> str:
    context = error.get("ctx", {})
    match error["type"]:
        case "missing" | "union_tag_not_found":
            return "This is required." if error["loc"] or context else "The body is empty."
        case "extra_forbidden":
            return "There is no such field here. Check its spelling, or remove it."
        case "value_error":
            return f"{str(context['error']).rstrip('.')}."
        case "union_tag_invalid":
            tag, choices = str(context["tag"])[:80], context["expected_tags"]
            near = get_close_matches(repr(tag.lower()), choices.split(", "), 1, 0.75)
            hint = f" Did you mean {near[0]}?" if near else ""
            return f"It should be one of {choices}, but is {tag!r}.{hint}"
    wanted = (
        "It should be an object" if error["type"] in WRONG_SHAPE - {"list_type"} else error["msg"]
    )
    return f"{wanted.replace('Input should', 'It should')}, but is {repr(error['input'])[:80]}."
