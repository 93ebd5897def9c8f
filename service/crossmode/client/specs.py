"""Specs as people write them: in JSON or YAML, with files in place of uploaded datasets."""

import json
import re
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from crossmode.data.companions import COMPANION_ROLES
from crossmode.errors import InvalidInputError

BLOCKS = ("x", "y", "confounds", "networks")


@dataclass(frozen=True)
class LocalFile:
    path: Path
    options: dict[str, Any]
    companions: dict[str, Path]


def read_spec(path: Path) -> dict[str, Any]:
    """`-` is standard input."""
    import yaml

    content = sys.stdin.buffer.read() if str(path) == "-" else path.read_bytes()
    try:
        # JSON is nearly a subset of YAML, but may be indented with tabs and writes 1e3 for 1000.
        is_json = path.suffix.lower() == ".json" or content.lstrip().startswith(b'{"')
        spec = json.loads(content) if is_json else yaml.load(content, _text_loader())
    except (ValueError, yaml.YAMLError) as error:
        raise InvalidInputError(f"The spec {path} cannot be read: {error}") from None
    if not isinstance(spec, dict):
        raise InvalidInputError(f"The spec {path} must be an object, with `analysis` and `x`.")
    return spec


def with_datasets(spec: dict[str, Any], folder: Path, add: Callable[[LocalFile], str]) -> Any:
    """Replace each `"file": PATH` by `"dataset": add(file)`, called once for each file.

    Paths start from `folder`. Options and companion files that one block gives for a file hold for
    its other blocks too, unless they give their own.
    """
    first: dict[Path, LocalFile] = {}
    added: dict[str, str] = {}

    def convert(value: Any) -> Any:
        if isinstance(value, list):
            return [convert(item) for item in value]
        if not isinstance(value, dict):
            return value
        if not isinstance(value.get("file"), str | Path):
            return {
                name: item if name == "where" else convert(item) for name, item in value.items()
            }
        block = dict(value)
        path = _existing(folder, block.pop("file"))
        companions = {
            role: _existing(folder, block.pop(role)) for role in COMPANION_ROLES if role in block
        }
        file = LocalFile(path, block.pop("options", None) or {}, companions)
        earlier = first.setdefault(path, file)
        file = file if file.options or file.companions else earlier
        if repr(file) not in added:
            added[repr(file)] = add(file)
        return {"dataset": added[repr(file)], **block}

    return convert({key: _block(item) if key in BLOCKS else item for key, item in spec.items()})


def _block(data: Any) -> Any:
    """A path is short for all of its file, and `column` for a list of one."""
    if isinstance(data, list):
        return [_block(item) for item in data]
    if isinstance(data, dict) and "column" in data:
        block = dict(data)
        return {"columns": [block.pop("column")], **block}
    return {"file": data} if isinstance(data, str | Path) else data


def _existing(folder: Path, name: str | Path) -> Path:
    path = (folder / Path(str(name)).expanduser()).absolute()
    if path.is_dir():
        raise InvalidInputError(f"{path} is a folder. Give a zip or tar of its files.")
    if not path.is_file():
        raise InvalidInputError(f"There is no file {path}. Paths start from the spec's folder.")
    return path


def _text_loader() -> Any:
    """YAML 1.1 would read the id 010 as 8, the site NO as false, and a visit's date as a date."""
    import yaml

    class Loader(yaml.SafeLoader):
        yaml_implicit_resolvers: dict[Any, Any] = {}  # noqa: RUF012

    for tag, pattern in {
        "null": r"~|null|",
        "bool": r"[Tt]rue|[Ff]alse",
        "int": r"-?(0|[1-9][0-9]*)",
        "float": r"-?(0|[1-9][0-9]*)?(\.[0-9]+|(?<=[0-9]))([eE][-+]?[0-9]+)?",
        "merge": "<<",
    }.items():
        Loader.add_implicit_resolver(f"tag:yaml.org,2002:{tag}", re.compile(f"({pattern})$"), None)
    return Loader
