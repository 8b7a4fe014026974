"""From one student's notebooks to marks and remarks."""

import hashlib
import json
import os
import re
import sys
import textwrap
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path

from course_cli.grading.release import read_master, read_notebook, role
from course_cli.grading.reports import COLUMNS, Remark, Result
from course_cli.grading.runner import Conditions, Outcome, run_cells
from course_cli.grading.submissions import Program, Step, merge
from helpers.files import atomic_write

FORMAT = 1  # of the stored results
PACKAGES = ["course_cli", "course_kernels", "helpers"]
STOPS = {
    "time limit": "Stopped: it ran past the time limit.",
    "memory limit": "Stopped: it needed more memory than is allowed.",
    "crashed": "It brought Python down, as a dying kernel does.",
}


class Grader:
    """Marks submissions for one master, and keeps what it has run in the folder `store`."""

    def __init__(
        self, master: Path, store: Path, seconds: float, memory_mb: int, jobs: int
    ) -> None:
        self.jobs = jobs
        self.master, self.release = read_master(master)
        roles = [role(cell) for cell in self.release.cells]
        questions = [r for r in roles if r.get("grade") or r.get("task")]
        self.points = {r["grade_id"]: float(r.get("points", 0)) for r in questions}
        self.by_hand = [r["grade_id"] for r in questions if r["solution"] or r.get("task")]
        self.answers = [r["grade_id"] for r in roles if r.get("solution")]
        if clash := set(COLUMNS) & set(self.points):
            raise ValueError(f"grades.csv has its own column {clash.pop()!r}; rename that question")
        code = "\n".join(cell.source for cell in self.master.cells if cell.cell_type == "code")
        files = {name: (master.parent / name).read_bytes() for name in _needs(code, master.parent)}
        self.conditions, self.store = Conditions(seconds, memory_mb, files), store
        self.setting = hashlib.sha256(
            repr((float(seconds), memory_mb, sorted(files.items()), _software())).encode()
        ).hexdigest()

    def path_of(self, steps: list[Step]) -> Path:
        """Where the outcomes of this very code, run in this very setting, are stored."""
        key = json.dumps([self.setting, [step.source for step in steps]])
        return self.store / f"{hashlib.sha256(key.encode()).hexdigest()[:32]}.json"

    def outcomes(self, steps: list[Step]) -> list[Outcome]:
        """Run the cells, unless that has been done before."""
        path = self.path_of(steps)
        if (outcomes := read_outcomes(path, self.jobs)) is not None:
            return outcomes
        outcomes = run_cells([step.source for step in steps], self.conditions)
        stored = {"version": FORMAT, "jobs": self.jobs, "cells": list(map(asdict, outcomes))}
        with atomic_write(path) as file:
            file.write(json.dumps(stored).encode())
        return outcomes

    def mark(self, student: str, program: Program) -> Result:
        """Turn the outcome of each cell into marks, remarks and a status."""
        result, notes = Result(student, "", graded=True), []
        public = "\n".join(step.public for step in program.steps)
        for step, outcome in zip(program.steps, self.outcomes(program.steps), strict=True):
            failed = outcome.stopped or outcome.error
            is_test = not step.own and step.name in self.points
            if outcome.stopped:
                notes.append(f"{step.name}: {outcome.stopped}")
            if failed and (is_test or outcome.error != "NotImplementedError"):
                result.remarks.append(_remark(step, outcome, public, is_test))
            if is_test:  # as in nbgrader, a test that ends in a number awards that many marks
                most = self.points[step.name]
                earned = most if outcome.value is None else min(max(0.0, outcome.value), most)
                result.marks[step.name] = 0.0 if failed else earned
                if not failed and earned < most:
                    result.remarks.append(Remark(step.name, "The tests gave partial credit.", ""))
        if missing := [name for name in self.answers if name not in program.answered]:
            notes.append(f"answer cells not found: {', '.join(missing)}")
        if self.by_hand:
            notes.append(f"to mark by hand: {', '.join(self.by_hand)}")
        result.status = "; ".join(["graded", *notes])
        return result

    def check_master(self) -> None:
        """If the model answers fail here, so would every student, through no fault of theirs."""
        program = merge(self.master, self.release, self.master)
        result = self.mark("", program)
        for name, most in self.points.items():
            if name not in self.by_hand and result.marks[name] < most:
                self.path_of(program.steps).unlink()  # the cause may have gone by next time
                first = result.remarks[0]
                raise ValueError(
                    f"Nothing was graded, because the master's own answers lose marks on {name}. "
                    f"The first failure is in {first.cell}: "
                    + " ".join((first.message or first.words).split())
                )

    def grade(self, student: str, paths: list[Path]) -> Result:
        """One student's result. Of several attempts, the best counts, and the status says so."""
        programs, faults = {}, []
        for path in paths:
            try:
                programs[path] = merge(self.master, self.release, read_notebook(path))
            except ValueError as error:
                faults.append(f"unreadable: {error}")
            except OSError as error:
                faults.append(f"unreadable: {path.name} ({error.strerror})")
        if not programs:
            return Result(student, "; ".join(faults) or "no notebook")
        attempts = [path for path, program in programs.items() if program.answered]
        results = {path: self.mark(student, programs[path]) for path in attempts or programs}
        best = max(results, key=lambda p: (results[p].score, sum(programs[p].answered.values())))
        choice = [f"best of {len(results)} notebooks: {best.name}"] if len(results) > 1 else []
        results[best].status = "; ".join([results[best].status, *choice, *faults])
        return results[best]


def read_outcomes(path: Path, jobs: int) -> list[Outcome] | None:
    """A stored run, unless it is absent or damaged, or deserves another try with fewer jobs."""
    with suppress(OSError, ValueError, LookupError, TypeError):
        stored = json.loads(path.read_bytes())
        timed_out = any(cell["stopped"] == "time limit" for cell in stored["cells"])
        crowded = stored["jobs"] > jobs  # then the computer may have been to blame
        if stored["version"] == FORMAT and not (timed_out and crowded):
            return [Outcome(**outcome) for outcome in stored["cells"]]
    return None


def _remark(step: Step, outcome: Outcome, public: str, is_test: bool) -> Remark:
    """Explain a failure, quoting only code that the student wrote or was given.

    Nothing made at run time is quoted: once a hidden test has run, any output or error
    message may hold its values.
    """

    def seen(statement: str, source: str) -> bool:
        return bool(statement) and f"\n{statement}\n" in f"\n{source}\n"

    quoted = [outcome.statement] if seen(outcome.statement, step.public) else []
    if outcome.stopped:
        words = STOPS[outcome.stopped]
    elif outcome.error == "NotImplementedError":
        return Remark(step.name, "Not attempted, or it needs an answer that is missing.", "")
    elif not is_test:
        words = f"It raised {outcome.error}."
    else:
        words = "A visible check failed" if quoted else "A hidden test failed"
        words += "." if outcome.error == "AssertionError" else f", with {outcome.error}."
    if outcome.origin != outcome.statement and seen(outcome.origin, public):
        quoted += ["# The error arose here:", outcome.origin]
    code = "\n".join(map(textwrap.dedent, quoted))
    culprit = outcome.origin if seen(outcome.origin, step.source) else outcome.statement
    return Remark(step.name, words, code, textwrap.dedent(culprit), outcome.message)


def _needs(code: str, folder: Path) -> set[Path]:
    """The data files and modules beside a master that its code names."""
    names = re.findall(r"""(?<=["'])[^"'\n]+(?=["'])""", code)
    names += [f"{name}.py" for name in re.findall(r"(?m)^\s*(?:from|import) (\w+)", code)]
    return {
        path
        for path in map(Path, names)
        if not path.anchor and ".." not in path.parts and path.suffix.lower() != ".ipynb"
        if os.path.isfile(folder / path)
    }


def _software() -> list[object]:
    """Whatever else could change a result: Python, the installed packages and our own."""
    packages = {info.name for folder in sys.path for info in Path(folder).glob("*.dist-info")}
    ours = [Path(__file__).parents[2] / name for name in PACKAGES]
    sources = [path.read_bytes() for folder in ours for path in sorted(folder.rglob("*.py"))]
    return [sys.version, os.environ.get("COURSE_DEVICE"), sorted(packages), sources]
