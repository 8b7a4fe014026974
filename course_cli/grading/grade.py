"""Grading a folder of submissions against a master."""

import os
from concurrent.futures import ThreadPoolExecutor, as_completed
from pathlib import Path

import psutil
from tqdm import tqdm

from course_cli.grading.marking import Grader
from course_cli.grading.reports import digest, write_reports
from course_cli.grading.submissions import find_submissions
from helpers.history import require_positive

SECONDS, MEMORY_MB = 60.0, 2048  # for each cell


def grade(
    master: Path,
    folder: Path,
    out: Path,
    *,
    jobs: int | None = None,
    seconds: float | None = None,
    memory_mb: int | None = None,
) -> Path:
    """Grade every submission in `folder`, write the reports to `out`, and return grades.csv.

    `seconds` and `memory_mb` limit each cell. `jobs` submissions run at once: by default one
    a core, or fewer if there is not the memory for that.
    """
    seconds = SECONDS if seconds is None else seconds
    memory_mb = MEMORY_MB if memory_mb is None else memory_mb
    require_positive(seconds=seconds, memory_mb=memory_mb, jobs=1 if jobs is None else jobs)
    if not folder.is_dir():
        raise NotADirectoryError(f"{folder} is not a folder of submissions")
    if out.resolve().is_relative_to(folder.resolve()):
        raise ValueError(f"{out} is among the submissions; choose a folder outside {folder}")
    submissions = find_submissions(folder, master)
    if not any(submissions.values()):
        raise ValueError(f"{folder} holds no <student>.ipynb or <student>/*.ipynb")
    jobs = jobs or _default_jobs(memory_mb)
    grader = Grader(master, out / ".results", seconds, memory_mb, jobs)
    out.mkdir(parents=True, exist_ok=True)
    grader.check_master()
    with ThreadPoolExecutor(jobs) as pool:
        try:
            futures = [pool.submit(grader.grade, *entry) for entry in submissions.items()]
            for future in tqdm(as_completed(futures), "Grading", len(futures), leave=False):
                future.result()
        finally:  # after Ctrl-C, end the runs in progress and store nothing of them
            grader.conditions.cancelled.set()
            pool.shutdown(cancel_futures=True)
    results = [future.result() for future in futures]
    write_reports(results, grader.points, master.stem, out)
    print(digest(results, grader.points), f"Marks: {out / 'grades.csv'}", sep="\n")
    return out / "grades.csv"


def _default_jobs(memory_mb: int) -> int:
    cores = psutil.cpu_count(logical=False) or 1
    if hasattr(os, "sched_getaffinity"):
        cores = min(cores, len(os.sched_getaffinity(0)))
    return max(1, min(cores, psutil.virtual_memory().total // (memory_mb * 2**20) - 1))
