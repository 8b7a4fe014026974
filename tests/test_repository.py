"""The notebooks and the project's files agree with the code, and with each other."""

import re
import tomllib
from pathlib import Path

import nbformat
import pytest
import yaml
from nbformat.v4 import new_code_cell, new_notebook, new_output

from tools.mutants import BUGS, plant
from tools.notebooks import NOTEBOOKS, all_notebooks, faults, refreshed

ROOT = Path(__file__).parent.parent
LESSONS = sorted(NOTEBOOKS.glob("*.ipynb"))
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def read(path):
    return nbformat.read(path, as_version=4)


@pytest.mark.parametrize("path", all_notebooks(), ids=lambda path: path.stem)
def test_notebook_is_executed_current_and_backed_by_assertions(path):
    assert faults(read(path), path.parent) == []


def notebook_of(*sources, tags=(), executed=True, outputs=()):
    cells = [
        new_code_cell(source, execution_count=count if executed else None)
        for count, source in enumerate(sources, start=1)
    ]
    cells[0].metadata["tags"], cells[0].outputs = list(tags), list(outputs)
    return new_notebook(cells=cells)


def test_the_guard_catches_each_kind_of_fault():
    ignored, marker = ["nbval-ignore-output"], "# %load -s rnn_step ../helpers/sequence/cells.py"
    faulty = {
        "not executed": notebook_of("x = 1", executed=False),
        "no assertion": notebook_of("print(x)  # assert x", "y = 1", "assert x", tags=ignored),
        "drifted": notebook_of(refreshed(marker, NOTEBOOKS).replace("tanh", "relu")),
        "stderr": notebook_of("x", outputs=[new_output("stream", name="stderr", text="!")]),
        "skipped": notebook_of("x = 1", tags=["nbval-skip"]),
    }
    for fault, notebook in faulty.items():
        assert fault in " ".join(faults(notebook, NOTEBOOKS))
    assert faults(notebook_of("print(x)", "assert x", tags=ignored), NOTEBOOKS) == []


@pytest.mark.parametrize("path", LESSONS, ids=lambda path: path.stem)
def test_lesson_has_three_exercises_with_folded_solutions(path):
    solutions = [cell for cell in read(path).cells if "solution" in cell.metadata.get("tags", [])]
    assert len(solutions) >= 3
    for cell in solutions:
        assert cell.metadata.jupyter.source_hidden
        assert "The solution passes." in cell.outputs[-1].text


@pytest.mark.parametrize("path", LESSONS + PAGES, ids=lambda path: path.stem)
def test_links_lead_somewhere(path):
    if path.suffix == ".ipynb":
        text = "\n".join(cell.source for cell in read(path).cells if cell.cell_type == "markdown")
    else:
        text = path.read_text(encoding="utf-8")
    targets = re.findall(r"\]\((?!https?:)([\w./-]+\.\w+)[#)]", text)
    assert [target for target in targets if not (path.parent / target).exists()] == []


def test_the_readme_and_the_course_map_list_every_lesson():
    for page in (ROOT / "README.md", LESSONS[0]):
        text = page.read_text(encoding="utf-8")
        assert [lesson.name for lesson in LESSONS[1:] if lesson.name not in text] == []


def test_conda_installs_what_pip_does():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    environment = yaml.safe_load((ROOT / "environment.yml").read_text())
    *from_conda, from_pip = environment["dependencies"]
    listed = {
        line.replace("pytorch", "torch").replace("matplotlib-base", "matplotlib")
        for line in from_conda + from_pip["pip"]
    }
    tools = {"python=3.13", "pip", "--editable .", "pandas", "nbval>=0.11", "pytest>=8"}
    assert listed == tools | set(project["dependencies"])
    assert environment["channels"] == ["conda-forge", "nodefaults"]


def test_every_planted_bug_still_fits_its_file():
    assert len(BUGS) >= 20
    for bug in BUGS:
        compile(plant(bug), bug["file"], "exec")
        assert (NOTEBOOKS / f"{bug['lesson']}.ipynb").exists()
