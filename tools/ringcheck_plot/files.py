"""Reads ringcheck's JSON, and chooses cases from it."""

import json
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

FORMAT = 1
MOST_NAMES = 6

Json = dict[str, Any]


class InputError(Exception):
    """The user's mistake, in one line."""


def read_items(path: Path, lists: tuple[str, ...], source: str) -> list[Json]:
    """The entries of whichever of `lists` the file has. `source` is what writes such files."""
    try:
        document = json.loads(path.read_bytes())
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from error
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not JSON: {error}") from error
    if not isinstance(document, dict) or not isinstance(document.get("format"), int):
        raise InputError(f'{path} has no "format" number, so ringcheck did not write it')
    if document["format"] > FORMAT:
        raise InputError(f"{path} has format {document['format']}; use a newer release")
    for key in lists:
        if isinstance(document.get(key), list) and document[key]:
            return list(document[key])
    raise InputError(f"{path} has no {lists[0]}; write it with {source}")


def list_names(items: list[Json]) -> str:
    names = [item["name"] for item in items[:MOST_NAMES]]
    return ", ".join(names) + (", ..." if len(items) > MOST_NAMES else "")


def matching(items: list[Json], pattern: str | None) -> list[Json]:
    if pattern is None:
        return items
    found = [item for item in items if item["name"] == pattern] or [
        item for item in items if fnmatchcase(item["name"], pattern)
    ]
    if not found:
        raise InputError(f'no case matches "{pattern}"; there are {list_names(items)}')
    return found


def choose(items: list[Json], pattern: str | None) -> Json:
    """The one case that matches, or else the only one of them that failed."""
    shrunk = [one["shrunk"] | {"name": one["name"] + "-shrunk"} for one in items if "shrunk" in one]
    found = matching(items + shrunk, pattern)
    found = [item for item in found if item.get("verdict") == "fail"] or found
    if any(item["name"] != found[0]["name"] for item in found):
        raise InputError(f"choose one of {len(found)} cases with --case: {list_names(found)}")
    return found[0]


def pictures_of(result: Json) -> Json:
    if "pictures" in result:
        return dict(result["pictures"])
    if result.get("tensors") == {}:
        raise InputError(f"{result['name']} has no judged tensors to draw")
    raise InputError(
        f"{result['name']} has no data for pictures, which old releases and most results of a "
        f"long file lack; rerun it alone with --json: {result.get('rerun', 'ringcheck faults')}"
    )
