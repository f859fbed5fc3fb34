"""Draws what the real program writes. RINGCHECK is its path; the default is build/ringcheck."""

import json
import os
import subprocess
import sys
from pathlib import Path
from typing import Any

import numpy as np
import pytest
from matplotlib.axes import Axes

from ringcheck_plot import bench, errors, mask, pairs, work
from ringcheck_plot.command import main
from ringcheck_plot.files import Json, choose

TOOLS = Path(__file__).resolve().parents[1]
RINGCHECK = Path(os.environ.get("RINGCHECK", TOOLS.parent / "build" / "ringcheck")).resolve()


@pytest.fixture(autouse=True)
def scratch(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.chdir(tmp_path)


def ringcheck(words: str, status: int = 0) -> list[Json]:
    """Leaves the results in in.json too."""
    command, *flags = words.split()
    done = subprocess.run([RINGCHECK, command, "--json", "in.json", *flags], check=False)
    assert done.returncode == status
    _, items = json.loads(Path("in.json").read_text()).values()
    return list(items)


def cells(axes: Axes) -> Any:
    return np.ma.filled(np.ma.asarray(axes.collections[0].get_array()), -9)


def points(axes: Axes, marker: str) -> set[tuple[float, float]]:
    lines = [line for line in axes.lines if line.get_marker() == marker]
    return {(x, y) for line in lines for x, y in np.asarray(line.get_xydata())}


def test_zigzag_mask_by_hand() -> None:
    """Tokens 0 to 5 are on ranks 0, 1, 2, 2, 1, 0."""
    by_rank, by_step = mask.draw(ringcheck("plan --lengths 6 --ranks 3")[0]).axes[:2]
    assert cells(by_rank)[4].tolist() == [1, 1, 1, 1, 1, -9]
    assert cells(by_step)[4].tolist() == [1, 0, 2, 2, 0, -9]


def test_s2_has_a_mask_for_each_half_of_the_heads() -> None:
    panels = mask.draw(ringcheck("plan --lengths 8 --ranks 1 --s2-group 4")[0]).axes
    assert np.flatnonzero(cells(panels[0])[5] == 0).tolist() == [4, 5]
    assert np.flatnonzero(cells(panels[2])[5] == 0).tolist() == [2, 3, 4, 5]


def test_a_long_stripe_shows_every_rank_in_a_small_file() -> None:
    plan = ringcheck("plan --lengths 1048576 --ranks 4 --layout striped")[0]
    assert set(cells(mask.draw(plan).axes[0]).flat) == {-9, 0, 1, 2, 3}
    assert Path("in.json").stat().st_size < 50_000


def test_work_by_hand() -> None:
    plan = ringcheck("plan --lengths 8 --ranks 2 --layout contiguous --heads 1")[0]
    totals = work.draw(plan).axes[0]
    assert [bar.get_height() for bar in totals.containers[0]] == [10, 26]


def test_a_dropped_pair_is_drawn_where_it_was_planted() -> None:
    fault = ringcheck("faults pair-dropped")[0]
    for panel in pairs.draw(fault).axes:
        assert points(panel, "X") == {(17, 2500)}
    assert np.argwhere(cells(errors.draw(fault).axes[0]) > 0).tolist() == [[1, 2500 * 128 // 3000]]


def test_a_run_with_gaps_marks_only_its_rank() -> None:
    axis = {"edges": [10, 11, 12, 13, 14], "ranks": [0, 1, 0, 1]}
    assert pairs.tokens_within({"first": 1, "last": 13, "count": 7, "rank": 1}, axis) == [11, 13]


def test_of_passes_only_the_first_has_pictures(capsys: pytest.CaptureFixture[str]) -> None:
    first, second = ringcheck("run tiny-zigzag tiny-window --backend cpu")
    assert all((cells(axes) < 0).all() for axes in errors.draw(first).axes[:5])
    assert main(["errors", "in.json", "--case", second["name"]]) == 2
    assert second["rerun"] in capsys.readouterr().err


def test_of_many_failures_only_the_first_and_the_shrunk_have_pictures() -> None:
    Path("unmasked").write_text(
        """sed -i.kept 's/"causal": true/"causal": false/' "$2"/*/case.json
        "$1" runner "$2" --backend cpu
        for run in "$2"/*; do mv "$run/case.json.kept" "$run/case.json"; done"""
    )
    series = "--cases 60 --lengths 8 --ranks 2 --causal --layout zigzag --forward-only"
    results = ringcheck(f"fuzz {series} -- sh unmasked {RINGCHECK} {{dir}}", 1)
    failures = [result for result in results if result["verdict"] == "fail"]
    assert ["pictures" in result for result in failures[30:34]] == [True, True, False, False]
    assert choose(results, failures[0]["name"] + "-shrunk")["case"] == failures[0]["shrunk"]["case"]
    assert main(["errors", "in.json", "--case", failures[0]["name"] + "-shrunk"]) == 0


def test_bench_tells_cases_and_files_apart() -> None:
    timed = ringcheck("bench --lengths 4 --heads 1 --head-dim 8 --backend reference")[0]
    assert timed["flops"] == 10 * 4 * 8 * 3.5
    longer = timed | {"case": timed["case"] | {"lengths": [9]}}
    runs = [(timed, "a", 2), (timed, "b", 4), (longer, "a", 8)]
    figure = bench.draw([result | {"file": file, "seconds": s} for result, file, s in runs])
    times, speeds = figure.axes
    assert [bar.get_width() for bar in speeds.containers[0]] == [560, 280, 140]
    assert [label.get_text()[-11:] for label in times.get_yticklabels()] == [
        "lengths [4]",
        "lengths [9]",
    ]
    legend = times.get_legend()
    assert legend
    assert [text.get_text() for text in legend.get_texts()] == ["reference (a)", "reference (b)"]


@pytest.mark.parametrize(
    ("kind", "magic"), [("png", b"\x89PNG"), ("svg", b"<?xml"), ("pdf", b"%PDF")]
)
def test_formats_and_names_that_look_like_maths(kind: str, magic: bytes) -> None:
    plan = ringcheck("plan --lengths 10")[0] | {"name": "$\\nonsense{$ \u4e2d\0"}
    Path("in.json").write_text(json.dumps({"format": 1, "plans": [plan]}))
    assert main(["work", "in.json", "-o", f"out.{kind}"]) == 0
    assert Path(f"out.{kind}").read_bytes().startswith(magic)


@pytest.mark.parametrize(
    ("words", "content", "message"),
    [
        ("mask absent.json", "", "No such file"),
        ("mask in.json", "{", "not JSON"),
        ("mask in.json", "[]", 'no "format"'),
        ("mask in.json", '{"format": 2}', "newer release"),
        ("mask in.json", '{"format": 1, "results": []}', "ringcheck plan --json"),
        ("mask in.json", '{"format": 1, "plans": 3}', "ringcheck plan --json"),
        ("mask in.json", '{"format": 1, "plans": [{"name": "a"}]}', "older release"),
        ("work in.json", '{"format": 1, "plans": [{"name": "a"}]}', "not as ringcheck writes"),
        ("work in.json", '{"format": 1, "plans": [{"name": "a"}, {"name": "b"}]}', "--case: a, b"),
        ("work in.json --case c", '{"format": 1, "plans": [{"name": "a"}]}', "there are a"),
        ("bench in.json", '{"format": 1, "results": [{"name": "a"}]}', "no case was timed"),
        ("mask in.json in.json", "", "one file"),
        ("mask in.json -o out.gif", "", ".png, .svg or .pdf"),
        ("masks in.json", "", "invalid choice"),
    ],
)
def test_bad_input_is_one_line_and_writes_nothing(
    words: str, content: str, message: str, capsys: pytest.CaptureFixture[str]
) -> None:
    Path("in.json").write_text(content)
    assert main(words.split()) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert message in line
    assert [path.name for path in Path().iterdir()] == ["in.json"]


def test_a_failed_write_keeps_the_old_picture() -> None:
    ringcheck("plan --lengths 10")
    Path("mask.png").write_text("old")
    limited = ["sh", "-c", 'ulimit -f 1; exec "$@"', "sh", sys.executable, str(TOOLS / "plot")]
    done = subprocess.run([*limited, "mask", "in.json"], capture_output=True, check=False)
    assert (done.returncode, done.stderr) == (2, b"plot: mask.png: File too large\n")
    assert sorted(path.name for path in Path().iterdir()) == ["in.json", "mask.png"]
    assert Path("mask.png").read_text() == "old"


def test_without_matplotlib_it_says_what_to_install() -> None:
    bare = [sys.executable, "-S", str(TOOLS / "plot"), "mask", "in.json"]
    done = subprocess.run(bare, capture_output=True, check=False)
    assert done.returncode == 2
    assert b"install matplotlib" in done.stderr
