"""Small blocks of floats that a compiled loop holds in vector registers.

Numba vectorises only simple loops. A tile adds and multiplies lane by lane, so a loop over tiles
gives the same bits as one over single numbers, on any processor. Nothing here checks bounds.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import extending, types
from numba.extending import models, register_model

# Its own annotations overlook that callers leave out the first argument.
intrinsic: Any = extending.intrinsic


class Tile(types.Type):
    def __init__(self, dtype: types.Float, rows: int, columns: int) -> None:
        self.dtype, self.rows, self.columns = dtype, rows, columns
        super().__init__(f"Tile({dtype}, {rows}, {columns})")


@register_model(Tile)
class _TileModel(models.PrimitiveModel):
    def __init__(self, manager: Any, tile: Tile) -> None:
        row = ir.VectorType(manager.lookup(tile.dtype).get_value_type(), tile.columns)
        super().__init__(manager, tile, ir.ArrayType(row, tile.rows))


def _row_starts(context: Any, builder: Any, signature: Any, arguments: Any, rows: int) -> list[Any]:
    data = context.make_array(signature.args[0])(context, builder, arguments[0]).data
    at, step = (context.cast(builder, arguments[n], signature.args[n], types.intp) for n in (1, 2))
    places = (builder.add(at, builder.mul(step, step.type(row))) for row in range(rows))
    return [builder.gep(data, [place]) for place in places]


def _reader(read_row: Callable[[Any, Any, Any], Any]) -> Any:
    """A function of a contiguous array, a flat index, the step between rows, and a fixed shape."""

    @intrinsic(prefer_literal=True)
    def read(_: Any, array: Any, at: Any, step: Any, rows: Any, columns: Any) -> Any:
        tile = Tile(array.dtype, rows.literal_value, columns.literal_value)

        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            value = context.get_value_type(tile)(ir.Undefined)
            starts = _row_starts(context, builder, signature, arguments, tile.rows)
            for row, start in enumerate(starts):
                value = builder.insert_value(
                    value, read_row(builder, start, value.type.element), row
                )
            return value

        return tile(array, at, step, rows, columns), generate

    return read


@_reader
def load(builder: Any, start: Any, row: Any) -> Any:
    """Each row is a run of the array."""
    return builder.load(builder.bitcast(start, row.as_pointer()), align=1)


@_reader
def repeat(builder: Any, start: Any, row: Any) -> Any:
    """Each row repeats one number of the array."""
    first = builder.insert_element(row(ir.Undefined), builder.load(start), ir.IntType(32)(0))
    return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), row.count)(None))


@intrinsic
def store(_: Any, array: Any, at: Any, step: Any, tile: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        for row, start in enumerate(_row_starts(context, builder, signature, arguments, tile.rows)):
            value = builder.extract_value(arguments[3], row)
            builder.store(value, builder.bitcast(start, value.type.as_pointer()), align=1)

    return (types.void(array, at, step, tile), generate) if array.dtype == tile.dtype else None


@intrinsic
def add_product(_: Any, total: Any, left: Any, right: Any, fused: Any) -> Any:
    """``total + left * right``. Unless ``fused`` is None, a processor may round it only once."""
    flags = () if fused == types.none else ("contract",)

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        value = arguments[0]
        for row in range(total.rows):
            so_far, *factors = (builder.extract_value(each, row) for each in arguments[:3])
            result = builder.fadd(so_far, builder.fmul(*factors, flags=flags), flags=flags)
            value = builder.insert_value(value, result, row)
        return value

    return (total(total, left, right, fused), generate) if total == left == right else None


def _define(operation: Any, instruction: str) -> None:
    @extending.type_callable(operation)
    def result_type(_: Any) -> Any:
        return lambda left, right: left if isinstance(left, Tile) and left == right else None

    @extending.lower_builtin(operation, Tile, Tile)
    def by_lane(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        value = arguments[0]
        for row in range(signature.return_type.rows):
            pair = (builder.extract_value(each, row) for each in arguments)
            value = builder.insert_value(value, getattr(builder, instruction)(*pair), row)
        return value


_define(operator.add, "fadd")
_define(operator.sub, "fsub")
_define(operator.mul, "fmul")
