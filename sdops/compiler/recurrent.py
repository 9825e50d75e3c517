"""The LSTM layer as a Loop, with its input's product hoisted."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from sdops.compiler.inference import infer
from sdops.compiler.ir import IRGraph, Loop, Operation, Tensor
from sdops.compiler.loops import add_loop
from sdops.core import dtypes
from sdops.core.spec import Spec

if TYPE_CHECKING:
    from sdops.compiler.ir_builder import IRBuilder


def compile_lstm(builder: "IRBuilder", operation: Operation) -> Sequence[Tensor | None] | None:
    """Adds a Loop in place of an `lstmBlock` that runs over all of its input."""
    ir, options, wanted = builder.ir, operation.arguments, sorted(builder.wanted_outputs(operation))
    steps, x, first_c, first_h, w, w_ci, w_cf, w_co, b = operation.inputs
    if builder.options.compiler is None or not all(
        each.has_static_shape for each in operation.inputs
    ):
        return None
    specs, is_exact = infer(operation)
    if not (specs and is_exact and steps.is_known and wanted and wanted[-1] < len(specs)):
        return None
    count, width = steps.spec.value.item(), x.shape[2]
    if dtypes.working_dtype(x.dtype) != x.dtype or count != x.shape[0] or count == 0:
        return None

    body = IRGraph(folds=ir.folds)
    body.node_name, body.context = operation.name, operation.context
    w_x, w_h = (
        ir("strided_slice", w, [start], [stop]) for start, stop in ((0, width), (width, w.shape[0]))
    )
    projected = ir("matmul", x, w_x) + b
    from_x = Tensor(body, Spec(projected.shape[1:], x.dtype))
    old_c, old_h = (Tensor(body, Spec(specs[0].shape[1:], x.dtype)) for _ in range(2))  # type: ignore[index]
    blocks = body("reshape", old_h @ w_h + from_x, [old_h.shape[0], 4, old_h.shape[1]])
    zi, zc, zf, zo = (blocks[:, options["gate_order"].index(gate)] for gate in "icfo")
    if options["forget_bias"]:
        zf += options["forget_bias"]
    if options["peephole"]:
        zi, zf = zi + old_c * w_ci, zf + old_c * w_cf
    i, f, candidate = body("sigmoid", zi), body("sigmoid", zf), body("tanh", zc)
    c = i * candidate + f * old_c
    if options["cell_clip"] > 0:
        c = body("clipbyvalue", c, -options["cell_clip"], options["cell_clip"])
    o, squashed = body("sigmoid", zo + c * w_co if options["peephole"] else zo), body("tanh", c)
    every = i, c, f, o, candidate, squashed, o * squashed
    body.results = [c, every[-1], *(every[at] for at in wanted)]

    loop = Loop(
        body,
        Tensor(body, Spec((), dtypes.INT64)),
        {old_c: first_c, old_h: first_h},
        {from_x: projected},
        count,
    )
    outputs = [Tensor(ir, each) for each in specs]
    parts = [replace(operation, outputs=outputs)]
    if add_loop(builder, operation, loop, parts, [outputs[at] for at in wanted]) is None:
        return None
    return outputs
