"""Finding what each student handed in, and fitting it into the master."""

import unicodedata
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

from nbformat import NotebookNode

from course_cli.grading.release import role
from helpers.files import CLUTTER


class Step(NamedTuple):
    """One cell to run."""

    name: str
    source: str
    public: str  # as much of the source as the student has seen
    own: bool = False  # whether the student wrote it


class Program(NamedTuple):
    """A submission, made ready to run."""

    steps: list[Step]
    answered: dict[str, bool]  # for each answer cell that was found, whether it was changed


def find_submissions(folder: Path, master: Path) -> dict[str, list[Path]]:
    """Each student's notebooks. Someone who handed in anything else gets an empty list."""
    found: dict[str, list[Path]] = {}
    for entry in sorted(folder.iterdir()):
        if entry.name.startswith(CLUTTER) or entry.resolve() == master.resolve():
            continue
        student = unicodedata.normalize("NFC", entry.name if entry.is_dir() else entry.stem)
        found.setdefault(student, []).extend(
            path
            for path in (sorted(entry.rglob("*")) if entry.is_dir() else [entry])
            if path.suffix.lower() == ".ipynb"
            and not any(part.startswith(CLUTTER) for part in path.relative_to(folder).parts)
            and path.resolve() != master.resolve()
        )
    return found


def merge(master: NotebookNode, release: NotebookNode, submission: NotebookNode) -> Program:
    """The master's cells in the master's order, with the student's answers and added cells."""
    given, cells = release.cells, submission.cells
    places = _places(given, cells)

    def preference(position: int) -> tuple[bool, bool]:
        cell, original = cells[position], given[places[position]]
        is_answer = bool(role(original).get("solution")) and not _same(cell, original)
        return is_answer, cell.get("id") == original.get("id")

    # Where a cell has been duplicated, one copy stands for it and the rest count as added.
    chosen = {
        place: max((p for p in places if places[p] == place), key=preference)
        for place in places.values()
    }
    added, after = defaultdict(list), -1
    for position, cell in enumerate(cells):
        place = places.get(position)
        if place is not None and chosen[place] == position:
            after = place
        elif cell.cell_type == "code" and (place is None or not _same(cell, given[place])):
            added[after].append(Step(f"cell {position + 1}", cell.source, cell.source, own=True))

    steps, answered = added[-1], {}
    for place, (full, original) in enumerate(zip(master.cells, given, strict=True)):
        marks = role(original)
        name = marks.get("grade_id", f"cell {place + 1}")
        theirs = cells[chosen[place]] if place in chosen else None
        changed = theirs is not None and not _same(theirs, original)
        if marks.get("solution") and theirs is not None:
            answered[name] = changed
        if original.cell_type == "code":
            is_test = marks.get("grade") and not marks.get("solution")
            if theirs is not None and not is_test and (changed or marks.get("solution")):
                steps.append(Step(name, theirs.source, theirs.source, own=True))
            # A locked cell runs after any edited form of it: an added import survives,
            # but a changed definition does not.
            if not marks.get("solution") and (is_test or marks.get("locked") or not changed):
                steps.append(Step(name, full.source, original.source))
        steps += added[place]
    return Program(steps, answered)


def _same(cell: NotebookNode, other: NotebookNode) -> bool:
    return cell.source.strip() == other.source.strip()


def _places(given: list[NotebookNode], cells: list[NotebookNode]) -> dict[int, int]:
    """For each of the student's cells that came from the student copy, where it stood there.

    Editors lose metadata and renumber cells, so a cell is known by its nbgrader name, failing
    that by its text, and failing that by its id.
    """
    names = [role(cell).get("grade_id") for cell in given]
    ids = [cell.get("id") for cell in given]
    places, last = {}, -1
    for position, cell in enumerate(cells):
        name = role(cell).get("grade_id")
        alike = [place for place, other in enumerate(given) if _same(cell, other)]
        if name and name in names:
            last = names.index(name)
        elif alike and cell.source.strip():
            last = next((place for place in alike if place > last), alike[-1])
        elif cell.get("id") and cell.id in ids:
            last = ids.index(cell.id)
        else:
            continue
        if cell.cell_type == given[last].cell_type or role(given[last]).get("solution"):
            places[position] = last
    return places
