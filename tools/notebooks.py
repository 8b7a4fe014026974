"""Refresh the `# %load` cells of notebooks and run them, storing the outputs.

python tools/notebooks.py [NOTEBOOK ...]             every notebook, if none is named
python tools/notebooks.py --seed 1 [NOTEBOOK ...]    try another seed; print, store nothing
"""

import argparse
import ast
import re
import time
from contextlib import suppress
from pathlib import Path

import nbformat
from nbclient import NotebookClient
from nbclient.exceptions import CellExecutionError
from nbformat import NotebookNode

from helpers.files import atomic_write

NOTEBOOKS = Path(__file__).resolve().parent.parent / "notebooks"
MASTERS = NOTEBOOKS.parent / "instructor"
FALSE_CLAIMS = ["AssertionError", "Mistake"]
METADATA = {
    "kernelspec": {"display_name": "Python 3", "language": "python", "name": "python3"},
    "language_info": {"name": "python", "pygments_lexer": "ipython3"},
}


def all_notebooks() -> list[Path]:
    """The lessons in reading order, then the assignments."""
    return sorted(NOTEBOOKS.glob("*.ipynb")) + sorted(MASTERS.glob("*.ipynb"))


def refreshed(source: str, folder: Path) -> str:
    """A cell's source, with what its `# %load -s NAMES FILE` marker points at filled in anew."""
    marker = re.match(r"# %load -s (\S+) (\S+)", source)
    if not marker:
        return source
    module = (folder / marker[2]).read_text(encoding="utf-8")
    lines, definitions = module.splitlines(), {}
    for node in ast.parse(module).body:  # IPython's own extraction misplaces decorators
        if isinstance(node, ast.FunctionDef | ast.ClassDef):
            first = min(part.lineno for part in [node, *node.decorator_list])
            definitions[node.name] = "\n".join(lines[first - 1 : node.end_lineno])
    return marker[0] + "\n" + "\n\n\n".join(definitions[name] for name in marker[1].split(","))


def faults(notebook: NotebookNode, folder: Path) -> list[str]:
    """What would let a stored notebook pass nbval without having been tested by it."""
    code = [cell for cell in notebook.cells if cell.cell_type == "code"]
    found = []
    for count, cell in enumerate(code, start=1):
        tags = set(cell.metadata.get("tags", []))
        nearby = "\n".join(each.source for each in code[count - 1 : count + 1])
        rules = {
            "not executed, or not in order": cell.execution_count != count,
            "drifted from its source in helpers": cell.source != refreshed(cell.source, folder),
            "an error or stderr is stored": any(
                output.output_type == "error" or output.get("name") == "stderr"
                for output in cell.outputs
            ),
            "skipped by nbval": bool(tags & {"nbval-skip", "raises-exception"}),
            "output ignored, with no assertion here or in the next cell": (
                "nbval-ignore-output" in tags and not re.search(r"(?m)^ *assert\b", nearby)
            ),
        }
        found += [f"code cell {count}: {rule}" for rule, broken in rules.items() if broken]
    return found


def is_widget(output: NotebookNode) -> bool:
    """A slider or a progress bar needs its kernel. Stored, it would open as an error message."""
    return "application/vnd.jupyter.widget-view+json" in output.get("data", {})


def run(path: Path, seed: int | None) -> bool:
    """Run one notebook, and say whether it passed. Its outputs are stored only if it did."""
    notebook = nbformat.read(path, as_version=4)
    code = [cell for cell in notebook.cells if cell.cell_type == "code"]
    for cell in code:
        cell.source, cell.outputs = refreshed(cell.source, path.parent), []
        if seed is not None:
            cell.source = re.sub(r"(?m)^SEED = \d+", f"SEED = {seed}", cell.source)
        if {"solution", "hide-input"} & set(cell.metadata.get("tags", [])):
            cell.metadata["jupyter"] = {"source_hidden": True}
    start = time.perf_counter()
    with suppress(CellExecutionError):  # a false claim does not stop the run: we want them all
        NotebookClient(
            notebook, record_timing=False, coalesce_streams=True, allow_error_names=FALSE_CLAIMS
        ).execute(cwd=str(path.parent))
    errors = [output for cell in code for output in cell.outputs if output.output_type == "error"]
    failure = "".join(line + "\n" for error in errors for line in error.traceback)
    for cell in code:
        cell.outputs = [output for output in cell.outputs if not is_widget(output)]
        if failure or seed is not None:
            print("".join(output.get("text", "") for output in cell.outputs), end="")
    if not failure and seed is None:
        notebook.metadata = nbformat.from_dict(METADATA)
        with atomic_write(path) as file:
            file.write(nbformat.writes(notebook).encode() + b"\n")
    seconds = time.perf_counter() - start
    print(f"{failure}{path.name}: {'FAILED' if failure else 'ok'}, {seconds:.0f} s")
    return not failure


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("notebooks", nargs="*", type=Path)
    parser.add_argument("--seed", type=int)
    arguments = parser.parse_args()
    passed = [run(path, arguments.seed) for path in arguments.notebooks or all_notebooks()]
    raise SystemExit(not all(passed))
