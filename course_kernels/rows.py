"""Matrices as rows that fit vector registers, and five operations on them for compiled loops.

Left alone, a compiler turns each `for d in range(dim)` into a loop with a scalar tail, and keeps
its result in memory. Here the width of a row is part of its type, so `load` puts the whole row in
vector registers, and `dot` and `add_scaled` are a few instructions with no loop. They are written
for LLVM, which picks the instructions: AVX-512, AVX2 or Arm's NEON.

numba notices edits only to a function's own file: after changing this one, delete `__pycache__`.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import extending, types
from numba.core import cgutils

from course_kernels.compiler import FAST

LANES = 16  # float32 numbers in a 64-byte cache line
FLOAT, INT = ir.FloatType(), ir.IntType(32)
LINE = ir.VectorType(FLOAT, LANES)
# An intrinsic is given its arguments' types, and returns a signature and a way to emit its code.
intrinsic: Any = extending.intrinsic


def as_rows(matrix: np.ndarray) -> np.ndarray:
    """Copy a matrix into float32 rows that each fill whole cache lines, padded with zeros."""
    count, dim = matrix.shape
    width = -(-dim // LANES) * LANES
    memory = np.zeros(count * width + LANES, np.float32)
    skip = -memory.ctypes.data % 64 // 4
    rows = memory[skip : skip + count * width].view([("numbers", np.float32, (width,))])
    rows["numbers"][:, :dim] = matrix
    return rows  # (count,) records


def as_matrix(rows: np.ndarray, dim: int) -> np.ndarray:
    """The numbers in `rows` as an ordinary (count, dim) array, sharing their memory."""
    return rows["numbers"][:, :dim]


class Line(types.Type):
    """Sixteen numbers in registers. A loaded row is a tuple of these."""


@extending.register_model(Line)
class _LineModel(extending.models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Line) -> None:
        super().__init__(manager, kind, LINE)


def _addresses(context: Any, builder: Any, signature: Any, values: Any) -> list[Any]:
    """A pointer to each line of `rows[index]`, those being an operation's first two arguments."""
    rows, index = signature.args[:2]
    data = context.make_array(rows)(context, builder, values[0]).data
    row = builder.gep(data, [context.cast(builder, values[1], index, types.intp)])
    first = builder.bitcast(row, LINE.as_pointer())
    return [builder.gep(first, [INT(line)]) for line in range(rows.dtype.size // 64)]


def _call(builder: Any, name: str, result: Any, *values: Any, **flags: Any) -> Any:
    kind = ir.FunctionType(result, [value.type for value in values])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), values, **flags)


@intrinsic
def load(_: Any, rows: Any, index: Any) -> Any:
    """`rows[index]`"""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        addresses = _addresses(context, builder, signature, values)
        return cgutils.pack_array(builder, [builder.load(at, align=4) for at in addresses])

    return types.UniTuple(Line("Line"), rows.dtype.size // 64)(rows, index), emit


@intrinsic
def store(_: Any, rows: Any, index: Any, row: Any) -> Any:
    """`rows[index] = row`"""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        lines = cgutils.unpack_tuple(builder, values[2])
        for line, at in zip(lines, _addresses(context, builder, signature, values), strict=True):
            builder.store(line, at, align=4)

    return types.void(rows, index, row), emit


@intrinsic
def prefetch(_: Any, rows: Any, index: Any) -> Any:
    """Start to bring `rows[index]` into the cache, and carry on without waiting for it."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        for at in _addresses(context, builder, signature, values):
            _call(builder, "llvm.prefetch.p0", ir.VoidType(), at, INT(1), INT(3), INT(1))

    return types.void(rows, index), emit


@intrinsic
def dot(_: Any, left: Any, right: Any) -> Any:
    """`left @ right`"""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        total = LINE([0.0] * LANES)
        for a, b in zip(*(cgutils.unpack_tuple(builder, row) for row in values), strict=True):
            total = builder.fadd(total, builder.fmul(a, b, flags=FAST), flags=FAST)
        name = f"llvm.vector.reduce.fadd.v{LANES}f32"
        return _call(builder, name, FLOAT, FLOAT(0), total, fastmath=FAST)

    return types.float32(left, right), emit


@intrinsic
def add_scaled(_: Any, row: Any, scale: Any, other: Any) -> Any:
    """`row + scale * other`"""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        scales = LINE(ir.Undefined)
        for lane in range(LANES):
            scales = builder.insert_element(scales, values[1], INT(lane))
        pairs = zip(*(cgutils.unpack_tuple(builder, row) for row in values[::2]), strict=True)
        sums = [builder.fadd(a, builder.fmul(scales, b, flags=FAST), flags=FAST) for a, b in pairs]
        return cgutils.pack_array(builder, sums)

    return row(row, types.float32, other), emit
