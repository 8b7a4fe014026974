"""The process in which one student's cells run. `runner.py` starts it and talks to it.

It is a Jupyter kernel cut down to what grading needs, so it starts many times faster. IPython
is loaded only for a cell that uses it. Whatever the cells print is thrown away.
"""

import ast
import builtins
import codeop
import functools
import inspect
import json
import linecache
import numbers
import os
import signal
import sys
import threading
import traceback
import types
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import psutil

MODULE = types.ModuleType("__main__")  # where the cells' names live
COMPILE = codeop.Compile()  # remembers `from __future__` imports
COMPILE.flags |= ast.PyCF_ALLOW_TOP_LEVEL_AWAIT


@functools.cache
def ipython() -> Any:
    """A shell that gives magics their meaning."""
    from IPython.core.interactiveshell import InteractiveShell
    from traitlets.config import Config

    class Shell(InteractiveShell):
        def enable_matplotlib(self, gui: Any = None) -> tuple[None, str]:
            return None, "agg"

        def run_cell(self, *args: Any, **kwargs: Any) -> Any:
            result = super().run_cell(*args, **kwargs)
            result.raise_error()  # or %%capture would turn a failed test into a pass
            return result

    return Shell.instance(user_module=MODULE, config=Config(HistoryManager={"enabled": False}))


def run_cell(name: str, source: str, cut: int | None, report: Callable[..., None]) -> None:
    """Run a cell's first `cut` statements, or all, reporting each start and then the outcome."""
    value = None
    try:
        try:
            tree = ast.parse(source, name)
        except SyntaxError:
            source = ipython().transform_cell(source)
            tree = ast.parse(source, name)
        linecache.cache[name] = (len(source), None, source.splitlines(keepends=True), name)
        for number, statement in enumerate(tree.body[:cut]):
            report(started=number)
            value = run_statement(statement, name)
        is_mark = isinstance(value, numbers.Real) and not isinstance(value, bool)
        report(value=float(value) if is_mark and not source.rstrip().endswith(";") else None)  # type: ignore[arg-type]
    except BaseException as error:  # sys.exit() is a failure like any other
        report(**describe(error))


def run_statement(statement: ast.stmt, name: str) -> Any:
    """Run one statement; if it is an expression, return its value."""
    code: Any = ast.Module([statement], [])
    if isinstance(statement, ast.Expr):
        code = ast.Expression(statement.value)
    code = COMPILE(code, name, "eval" if isinstance(statement, ast.Expr) else "exec")
    value = eval(code, vars(MODULE))
    if code.co_flags & inspect.CO_COROUTINE:
        import asyncio

        return asyncio.run(value)
    return value


def describe(error: BaseException) -> dict[str, str]:
    """The kind of error, the statement of this cell that failed, and the one where it began."""
    frames = traceback.extract_tb(error.__traceback__)
    places = [
        statement_at(f.filename, f.lineno or 0) for f in frames if f.filename.startswith("<cell")
    ]
    places = places or [str(getattr(error, "text", "")).rstrip("\n")]  # a syntax error
    return {
        "error": next(
            kind for kind in type(error).__mro__ if kind.__module__ == "builtins"
        ).__name__,
        "message": "".join(traceback.format_exception_only(error)).strip()[:1000],
        "statement": places[0],
        "origin": places[-1],
    }


def statement_at(name: str, line: int) -> str:
    """The text of the smallest statement that covers a line of a cell."""
    lines = linecache.getlines(name)
    nodes = [node for node in ast.walk(ast.parse("".join(lines))) if isinstance(node, ast.stmt)]
    spans = [(node.lineno, node.end_lineno or node.lineno) for node in nodes]
    first, last = max((span for span in spans if span[0] <= line <= span[1]), default=(line, line))
    return "".join(lines[first - 1 : last]).rstrip("\n")


def end_with(grader: int) -> None:
    """If the grader is killed, leave no endless loop running."""
    with suppress(psutil.Error):
        psutil.Process(grader).wait()
    if sys.platform != "win32":
        os.killpg(os.getpid(), signal.SIGKILL)
    os._exit(1)


def serve() -> None:
    """Answer requests, a line of JSON each, on private copies of the standard streams."""
    requests, replies = open(os.dup(0), "rb"), open(os.dup(1), "wb")  # noqa: SIM115
    nowhere = os.open(os.devnull, os.O_RDWR)
    for stream in (0, 1, 2):
        os.dup2(nowhere, stream)  # so input() fails at once, and a flood of output costs nothing
    threading.Thread(target=end_with, args=[int(sys.argv.pop())], daemon=True).start()
    sys.modules["worker"], sys.modules["__main__"] = sys.modules["__main__"], MODULE
    vars(builtins).update(get_ipython=ipython, display=lambda *args, **kwargs: None)

    def report(token: str, **news: Any) -> None:
        replies.write(f"\n{token}{json.dumps(news)}\n".encode())
        replies.flush()

    for token, name, source, cut in map(json.loads, requests):
        run_cell(name, source, cut, functools.partial(report, token))


if __name__ == "__main__":
    serve()
