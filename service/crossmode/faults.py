"""Pydantic's errors as users should see them: a dotted path and a sentence."""

from collections.abc import Iterable, Mapping
from difflib import get_close_matches
from typing import Any

from pydantic import BaseModel

SHAPES = {
    "list_type": "Input should be a list",
    **dict.fromkeys(
        ("dict_type", "model_type", "model_attributes_type"), "Input should be an object"
    ),
}
MOST = 20


class Fault(BaseModel, use_attribute_docstrings=True):
    field: str
    """The dotted path of the field, such as `models.0.rank`. Empty for the request as a whole."""
    detail: str
    """What is wrong with it."""


def faults_in(errors: Iterable[Mapping[str, Any]], data: object) -> list[Fault]:
    """`errors` come from validating `data`."""
    found = [(_path(error, data), error) for error in list(errors)[: 10 * MOST]]
    by_field: dict[str, list[Mapping[str, Any]]] = {}
    for path, error in found:
        # Of the forms that a field may take, speak only of the one that the user meant.
        if any(
            other[: len(path)] == path and (other != path or _is_shape(error) > _is_shape(rival))
            for other, rival in found
        ):
            continue
        by_field.setdefault(".".join(path), []).append(error)
    return [Fault(field=field, detail=_detail(group)) for field, group in by_field.items()][:MOST]


def summary(faults: list[Fault]) -> str:
    return " ".join(f"{f.field}: {f.detail}" if f.field else f.detail for f in faults)


def _is_shape(error: Mapping[str, Any]) -> bool:
    return error["type"] in SHAPES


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


def _detail(errors: list[Mapping[str, Any]]) -> str:
    """A field has several errors when it may take several forms."""
    if said := next(filter(None, map(_own_sentence, errors)), None):
        return said
    wanted = dict.fromkeys(
        SHAPES.get(error["type"]) or error["msg"].partition(", unable")[0] for error in errors
    )
    sentence = " or ".join(wanted).replace(" or Input should be", " or")
    return f"{sentence.replace('Input', 'It', 1)}, but is {repr(errors[0]['input'])[:80]}."


def _own_sentence(error: Mapping[str, Any]) -> str | None:
    context = error.get("ctx", {})
    match error["type"]:
        case "missing" | "union_tag_not_found":
            return "This is required." if error["loc"] or context else "The body is empty."
        case "extra_forbidden":
            return "There is no such field here. Check its spelling, or remove it."
        case "too_short" if context["min_length"] == 1:
            return "It is empty. Give at least one item, or leave the field out."
        case "less_than_equal" if isinstance(context["le"], float):
            return f"It should be at most {context['le']:g}, but is {repr(error['input'])[:80]}."
        case "value_error":
            return f"{str(context['error']).rstrip('.')}."
        case "union_tag_invalid":
            tag, choices = str(context["tag"])[:80], context["expected_tags"]
            near = get_close_matches(repr(tag.lower()), choices.split(", "), 1, 0.75)
            hint = f" Did you mean {near[0]}?" if near else ""
            return f"It should be one of {choices}, but is {tag!r}.{hint}"
    return None
