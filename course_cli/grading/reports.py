"""What grading leaves behind: grades.csv, a feedback page each, and the instructor's summary."""

import csv
import io
import time
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

import jinja2

from helpers.files import atomic_write

COLUMNS = ["student", "status", "score", "max_score"]


class Remark(NamedTuple):
    """Why one cell failed."""

    cell: str
    words: str  # for the student, as is `code`
    code: str
    statement: str = ""  # for the instructor, as is `message`: both may quote hidden tests
    message: str = ""


@dataclass
class Result:
    """One student's row. A question with no mark has not been graded, which is not a 0."""

    student: str
    status: str
    marks: dict[str, float] = field(default_factory=dict)
    remarks: list[Remark] = field(default_factory=list)
    graded: bool = False

    @property
    def score(self) -> float | None:
        return sum(self.marks.values()) if self.graded else None


def number(mark: float | None) -> str:
    return "" if mark is None else f"{round(mark, 4):.10g}"


PAGES = jinja2.Environment(autoescape=True, trim_blocks=True)
PAGES.filters["n"] = number
HEAD = """<!doctype html><html lang="en"><meta charset="utf-8"><title>{{ title }}</title><style>
body { font: 16px/1.5 system-ui, sans-serif; max-width: 60em; margin: 2em auto; padding: 0 1em }
table { border-collapse: collapse; width: 100% } p, pre { margin: 0 0 .4em }
td, th { text-align: left; vertical-align: top; padding: .4em .8em; border-top: 1px solid #ccc }
pre { white-space: pre-wrap; background: #f3f3f3; padding: .4em; font-size: 13px }
pre:empty { display: none }</style><h1>{{ title }}</h1>
"""
FEEDBACK = """<p><b>{{ result.student }}</b>{% if result.graded %}:
{{ result.score|n }} out of {{ points.values()|sum|n }}{% endif %}</p>
<p>Status: {{ result.status }}</p>
{% if result.graded %}<table><tr><th>Question<th>Marks<th>What happened
{% for name, most in points.items() %}
<tr><td>{{ name }}<td>{{ result.marks.get(name)|n or "?" }}&nbsp;/&nbsp;{{ most|n }}<td>
{% for r in result.remarks if r.cell == name %}<p>{{ r.words }}</p><pre>{{ r.code }}</pre>
{% else %}{{ "Passed." if result.marks.get(name) == most }}{% endfor %}
{% endfor %}</table>{% endif %}
{% for r in result.remarks if r.cell not in points %}
{% if loop.first %}<h2>Other cells that failed</h2>{% endif %}
<p><b>{{ r.cell }}</b>: {{ r.words }}</p><pre>{{ r.code }}</pre>
{% endfor %}"""
SUMMARY = """<p>For the instructor only: this page quotes hidden tests.</p>
<table><tr><th>Question<th>Mean<th>Full marks<th>No marks<th>Commonest failures
{% for name, q in questions.items() %}
<tr><td>{{ name }}<td>{{ q.mean|n or "?" }}&nbsp;/&nbsp;{{ points[name]|n }}
<td>{{ q.full }}<td>{{ q.none }}<td>
{% for failure, count in q.failures %}<pre>{{ count }} × {{ failure }}</pre>{% endfor %}
{% endfor %}</table><h2>Students</h2>
{% for result in results %}<details><summary>{{ result.student }}: {{ result.score|n }}
({{ result.status }})</summary>{% for r in result.remarks %}
<p><b>{{ r.cell }}</b>: {{ r.words }}</p><pre>{{ r.statement }}</pre><pre>{{ r.message }}</pre>
{% endfor %}</details>{% endfor %}"""


def by_question(results: list[Result], points: dict[str, float]) -> dict[str, dict]:
    """For each question: the mean mark, how many got all or nothing, and the usual failures."""
    summary = {}
    for name, most in points.items():
        marks = [result.marks[name] for result in results if name in result.marks]
        remarks = [r for result in results for r in result.remarks if r.cell == name]
        summary[name] = {
            "mean": round(fmean(marks), 2) if marks else None,
            "full": marks.count(most),
            "none": marks.count(0),
            "failures": Counter(r.statement or r.words for r in remarks).most_common(3),
        }
    return summary


def digest(results: list[Result], points: dict[str, float]) -> str:
    """A few lines for the terminal."""
    lines = [f"Graded {sum(result.graded for result in results)} of {len(results)} submissions."]
    for name, q in by_question(results, points).items():
        mean = f"mean {number(q['mean'])} of {number(points[name])}, full marks for {q['full']}"
        lines.append(f"  {name}: {'not marked' if q['mean'] is None else mean}")
    if unusual := sum(result.status != "graded" for result in results):
        lines.append(f"Rows with a status to look at: {unusual}")
    return "\n".join(lines)


def grades_table(results: list[Result], points: dict[str, float]) -> str:
    """The CSV. Its byte-order mark tells Excel that the names are UTF-8."""

    def text(value: str) -> str:  # a spreadsheet would run "=1+1" as a formula
        return "'" + value if value.lstrip().startswith(("=", "+", "-", "@")) else value

    table = io.StringIO()
    writer = csv.writer(table)
    writer.writerow(map(text, [*COLUMNS, *points]))
    for result in results:
        marks = [result.score, sum(points.values()), *map(result.marks.get, points)]
        writer.writerow([text(result.student), text(result.status), *map(number, marks)])
    return "\ufeff" + table.getvalue()


def write_reports(results: list[Result], points: dict[str, float], title: str, out: Path) -> None:
    """Write everything. A file that would be lost, edited or not, moves to `out/earlier`."""
    shared = {"title": title, "points": points}
    feedback, summary = (PAGES.from_string(HEAD + page, shared) for page in (FEEDBACK, SUMMARY))
    texts = {
        out / "grades.csv": grades_table(results, points),
        out / "summary.html": summary.render(
            results=results, questions=by_question(results, points)
        ),
        **{out / "feedback" / f"{r.student}.html": feedback.render(result=r) for r in results},
    }
    files = {path: text.encode(errors="backslashreplace") for path, text in texts.items()}
    old = [path for path in dict.fromkeys([*files, *out.glob("feedback/*.html")]) if path.is_file()]
    outdated = [path for path in old if path.read_bytes() != files.get(path)]
    earlier = out / "earlier" / time.strftime("%Y-%m-%d_%H.%M.%S")
    while earlier.exists():
        earlier = earlier.with_name(earlier.name + "+")
    try:
        for path in outdated:
            (earlier / path.parent.relative_to(out)).mkdir(parents=True, exist_ok=True)
            path.rename(earlier / path.relative_to(out))
    except PermissionError as error:
        raise PermissionError(
            f"{path} cannot be replaced. If it is open in Excel, close it and run the same "
            "command again; nothing will be regraded."
        ) from error
    for path, content in files.items():
        if not path.exists():
            with atomic_write(path) as file:
                file.write(content)
    if out / "grades.csv" in outdated:
        print(f"The previous grades.csv, with any edits made to it, is now in {earlier}")
