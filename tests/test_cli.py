import os
import subprocess
import sys
import zipfile
from importlib import metadata
from pathlib import Path

import pytest
from hatchling.builders.wheel import WheelBuilder
from jupyterlab.labapp import LabApp

from course_cli import main as cli
from helpers import datasets


@pytest.fixture
def launches(monkeypatch):
    calls = []
    monkeypatch.setattr(LabApp, "launch_instance", calls.append)
    monkeypatch.setenv("PATH", os.environ["PATH"])
    return calls


def test_lab_copies_the_course_and_never_overwrites(launches, tmp_path):
    assert cli.main(["lab", str(tmp_path), "--no-browser"]) == 0
    assert launches == [[f"--ServerApp.root_dir={tmp_path.resolve()}", "--no-browser"]]
    edited, deleted = sorted(tmp_path.glob("*.ipynb"))[:2]
    edited.write_text("my notes")
    deleted.unlink()
    cli.main(["lab", str(tmp_path)])
    assert edited.read_text() == "my notes" and deleted.exists()
    handed_out = [path.read_text(encoding="utf-8") for path in tmp_path.glob("*/*.ipynb")]
    assert len(handed_out) == 4 and not any("BEGIN SOLUTION" in text for text in handed_out)


def test_lab_opens_a_checkout_in_place(launches):
    cli.main(["lab", "--port", "9000"])
    assert launches == [[f"--ServerApp.root_dir={cli.NOTEBOOKS.resolve()}", "--port=9000"]]
    in_view = [path.read_text(encoding="utf-8") for path in cli.NOTEBOOKS.rglob("*.ipynb")]
    assert in_view and not any("BEGIN SOLUTION" in text for text in in_view)


def test_a_mistake_is_one_line_and_not_a_traceback(capsys, tmp_path):
    assert cli.main(["assign", str(tmp_path / "absent.ipynb"), "--out", str(tmp_path / "o")]) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert line.startswith("course assign: ") and "absent.ipynb" in line


def test_doctor_passes_a_healthy_installation(capsys):
    assert cli.main(["doctor"]) == 0
    assert "FAULT" not in capsys.readouterr().out


def test_doctor_names_each_fault_with_its_remedy(capsys, monkeypatch, tmp_path):
    real_version = metadata.version
    monkeypatch.setattr(metadata, "version", lambda n: "1.0" if n == "torch" else real_version(n))
    monkeypatch.setenv("COURSE_DEVICE", "abacus")
    monkeypatch.setenv("COURSE_DATA", str(tmp_path))
    monkeypatch.setattr(datasets, "DATA", tmp_path)
    assert cli.main(["doctor"]) == 1
    report = capsys.readouterr().out
    for remedy in ['install "torch>=', "COURSE_DEVICE to", "Install the course", "timemachine.txt"]:
        assert remedy in report
    assert report.count("FAULT") == 3


@pytest.mark.slow
def test_the_wheel_runs_outside_the_checkout_and_holds_no_masters(tmp_path):
    (wheel,) = WheelBuilder(str(cli.PACKAGE.parent)).build(
        directory=str(tmp_path), versions=["standard"]
    )
    with zipfile.ZipFile(wheel) as archive:
        archive.extractall(tmp_path)
    notebooks = [path.read_text(encoding="utf-8") for path in tmp_path.rglob("*.ipynb")]
    assert notebooks and not any("BEGIN SOLUTION" in text for text in notebooks)
    code = (
        "from pathlib import Path; import course_cli.main as cli, helpers.datasets as d;"
        "print(d.DATA, cli.copy_course(Path('mine')), len(d.read_text('alice')), sep='|')"
    )
    printed = subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path, text=True)
    data, copied, length = printed.split("|")
    assert Path(data).samefile(tmp_path / "helpers/data") and int(length) > 100_000
    assert int(copied) == len(list(cli.NOTEBOOKS.glob("*.ipynb"))) + 4
