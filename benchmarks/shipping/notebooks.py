"""Run the notebooks and store their outputs, so that they can be read without being run.

`python -m benchmarks.shipping.notebooks` does all of them, and with an argument such as `1-tour` it
does one. It needs the `dev` extra. Warnings are shown here, and are not stored.
"""

import base64
import io
import os
import sys
import tempfile
from pathlib import Path
from typing import Any

import nbformat
from nbclient import NotebookClient
from PIL import Image

from utils import SOURCE_ROOT

NOTEBOOKS = SOURCE_ROOT / "notebooks"
_PICTURE_COLOURS = 256  # a palette makes a chart less than half the size


def execute(notebook: Any) -> None:
    """It runs in an empty folder, so that it cannot reuse the training runs of older code."""
    environment = os.environ | {
        "HOISTWAY_QUICK": "",
        "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
        "PYTHONPATH": str(SOURCE_ROOT),
    }
    with tempfile.TemporaryDirectory() as folder:
        client = NotebookClient(notebook, record_timing=False, coalesce_streams=True)
        client.execute(cwd=folder, env=environment)


def clean(notebook: Any) -> None:
    """Keep what the cells print and return, and nothing about this machine or this run."""
    notebook.metadata.language_info = {"name": "python"}
    notebook.metadata.pop("widgets", None)
    for cell in notebook.cells:
        if cell.cell_type != "code":
            continue
        for output in cell.outputs:
            if output.get("name") == "stderr":
                print(output.text, end="", file=sys.stderr)
        cell.outputs = [output for output in cell.outputs if _is_a_result(output)]
        for output in cell.outputs:
            if "image/png" in output.get("data", {}):
                output.data["image/png"] = _with_a_palette(output.data["image/png"])


def _is_a_result(output: Any) -> bool:
    """Warnings come on the standard error, and progress comes as displays that hold no picture."""
    if output.output_type == "stream":
        return bool(output.name == "stdout")
    return output.output_type == "execute_result" or "image/png" in output.data


def _with_a_palette(encoded_png: str) -> str:
    picture = Image.open(io.BytesIO(base64.b64decode(encoded_png))).convert("RGB")
    smaller = io.BytesIO()
    few_colours = picture.quantize(_PICTURE_COLOURS, Image.Quantize.MAXCOVERAGE)
    few_colours.save(smaller, "PNG", optimize=True)
    return base64.b64encode(smaller.getvalue()).decode()


def main(names: list[str]) -> None:
    paths = [NOTEBOOKS / f"{name}.ipynb" for name in names] or sorted(NOTEBOOKS.glob("*.ipynb"))
    for path in paths:
        notebook = nbformat.read(path, as_version=4)  # type: ignore[no-untyped-call]
        execute(notebook)
        clean(notebook)
        nbformat.write(notebook, path)  # type: ignore[no-untyped-call]
        print(f"{path.name}: {path.stat().st_size // 1000} kB", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
