"""The command line."""

import argparse
import sys
from importlib import import_module
from pathlib import Path
from typing import NamedTuple, NoReturn

from .files import InputError, choose, matching, read_items


class Kind(NamedTuple):
    shows: str
    lists: tuple[str, ...]
    source: str


PLANS = ("plans",), "ringcheck plan --json"
RESULTS = ("results", "faults"), "--json of ringcheck run, verify, check, compare, fuzz or faults"

# Each is drawn by the module of its name.
KINDS = {
    "mask": Kind("the mask, coloured by rank and by ring step", *PLANS),
    "work": Kind("work and bytes per rank and step", *PLANS),
    "errors": Kind("error over bound by token and head", *RESULTS),
    "pairs": Kind("the wrong pairs on the expected mask", *RESULTS),
    "bench": Kind("time and speed, of one or more files", ("results",), "ringcheck bench --json"),
}


class Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message} (see --help)")


def parse(words: list[str] | None) -> argparse.Namespace:
    kinds = [f"  {name:8}{k.shows}\n{'':10}from {k.source}" for name, k in KINDS.items()]
    parser = Parser(
        description="Draw a JSON file that ringcheck wrote.\n\nKIND:\n" + "\n".join(kinds),
        epilog="Example:\n  ringcheck plan --lengths 2999 --ranks 4 --json plan.json\n"
        "  %(prog)s mask plan.json -o mask.png",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("kind", metavar="KIND", choices=KINDS)
    parser.add_argument("files", metavar="FILE", type=Path, nargs="+")
    parser.add_argument("-o", "--output", type=Path, help=".png, .svg or .pdf; KIND.png by default")
    parser.add_argument("--case", help="a name or a glob; by default the only case or failure")
    return parser.parse_intermixed_args(words)


def draw(name: str, files: list[Path], case: str | None, output: Path) -> None:
    # Not at the top, so that --help works without matplotlib.
    from .output import format_of, save  # noqa: PLC0415

    format_of(output)
    if len(files) > 1 and name != "bench":
        raise InputError(f"{name} takes one file")
    kind, module = KINDS[name], import_module(f".{name}", __package__)
    items = {path: read_items(path, kind.lists, kind.source) for path in files}
    if output.exists() and any(output.samefile(path) for path in files):
        raise InputError(f"{output} is one of the inputs")
    try:
        if name == "bench":
            every = [item | {"file": str(path)} for path in items for item in items[path]]
            figure = module.draw(matching(every, case))
        else:
            figure = module.draw(choose(items[files[0]], case))
        save(figure, output)
    except (LookupError, TypeError, ValueError, AttributeError, ArithmeticError) as error:
        named = ", ".join(map(str, files))
        raise InputError(f"{named}: not as ringcheck writes it: {error!r}") from error


def main(words: list[str] | None = None) -> int:
    try:
        given = parse(words)
        draw(given.kind, given.files, given.case, given.output or Path(f"{given.kind}.png"))
    except InputError as error:
        problem = str(error)
    except ModuleNotFoundError as error:
        problem = f"{error}; install matplotlib 3.6 or later, with pip or as python3-matplotlib"
    except KeyboardInterrupt:
        return 130
    else:
        return 0
    print("plot:", "".join(c if c.isprintable() else "?" for c in problem), file=sys.stderr)
    return 2
