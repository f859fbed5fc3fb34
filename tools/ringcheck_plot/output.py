"""Writes a figure whole or not at all."""

import io
import os
import warnings
from pathlib import Path

from matplotlib.figure import Figure

from .files import InputError

# Without dates, the same input gives the same bytes.
METADATA: dict[str, dict[str, None]] = {
    "png": {},
    "svg": {"Date": None},
    "pdf": {"CreationDate": None},
}


def format_of(path: Path) -> str:
    extension = path.suffix[1:].lower()
    if extension not in METADATA:
        raise InputError(f"{path}: the output must end in .png, .svg or .pdf")
    return extension


def save(figure: Figure, path: Path) -> None:
    kind, content = format_of(path), io.BytesIO()
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure.savefig(content, format=kind, metadata=METADATA[kind], dpi=110)
    try:
        replace(Path(os.path.realpath(path)), content.getvalue())
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from error


def replace(path: Path, content: bytes) -> None:
    if path.exists() and not path.is_file():
        path.write_bytes(content)
        return
    partial = path.with_name(f".ringcheck-plot-{os.getpid()}")
    try:
        partial.write_bytes(content)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
