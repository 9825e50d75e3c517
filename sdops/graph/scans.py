"""Writing the scan of a composite op or a gradient rule as a `while_loop`."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Self

import numpy as np

from sdops.core import dtypes
from sdops.core.spec import UNKNOWN, Spec, has_static_shape
from sdops.graph.builder import DataflowBuilder, GraphTensor
from sdops.graph.dataflow import Dataflow
from sdops.graph.inference import NestedGraph
from sdops.registry.binding import Call
from sdops.registry.op import Op
from sdops.registry.scan import SCAN, Step


class ScanningBuilder(DataflowBuilder):
    """A builder to which a scan can be added."""

    allows_user_ops = False

    @classmethod
    def with_inputs(cls, specs: Sequence[Spec]) -> tuple[Self, list[Any]]:
        """Returns a new builder, and its inputs, which have these Specs."""
        builder = cls()
        return builder, [
            builder.add_input(f"operand {at}", spec.shape, spec.dtype, spec.kind)
            for at, spec in enumerate(specs)
        ]

    def add(self, op: Op, call: Call, name: str = "", **fields: Any) -> Sequence[GraphTensor]:
        if op is not SCAN:
            return super().add(op, call, name, **fields)
        step: Step = call.arguments["step"]
        specs = step.infer([each.spec for each in call.inputs])
        outputs = self._add_loop(step, call.inputs)
        return [self.tensor(y._ref, spec) for y, spec in zip(outputs, specs, strict=True)]

    def _add_loop(self, step: Step, operands: Sequence[Any]) -> list[GraphTensor]:
        state, sequences, fixed = step.split(operands)
        count = self("shape_of", sequences[0])[0]
        # The Specs of the outputs' rows, or tensors like them.
        rows: list[Any] = step.trace_of_scan([x.spec for x in operands]).outputs[step.states :]
        sizes: list[Any] = [np.array(y.shape, np.int64) for y in rows if has_static_shape(y)]
        if len(sizes) < len(rows):
            # A step on zeros gives their shapes even if there are no rows. A plan that knows the
            # shapes does not run it.
            zeros = [
                self("fill", self("shape_of", x)[1:], np.zeros((), x.dtype)) for x in sequences
            ]
            rows = step.replay(self, [*state, *zeros, *fixed])[step.states :]
            sizes = [self("shape_of", y) for y in rows]
        lists = [
            self("create_list", None, shape, dtype=y.dtype)
            for shape, y in zip(sizes, rows, strict=True)
        ]
        first = self.add_constant(0, dtypes.INT64, None)
        inputs = [first, *state, *lists, *sequences, *fixed, count]
        specs = [each.spec for each in inputs]

        condition, (iteration, *_, limit) = ScanningBuilder.with_inputs(specs)
        test = condition.nested([iteration < limit])
        body, (iteration, *parameters, _) = ScanningBuilder.with_inputs(specs)
        entries = [parameters.pop(step.states) for _ in lists]
        state, sequences, fixed = step.split(parameters)
        rows = [body("gather", each, iteration) for each in sequences]
        results = step.replay(body, [*state, *rows, *fixed])
        results[step.states :] = [
            body("write_list", *pair, iteration)
            for pair in zip(entries, results[step.states :], strict=True)
        ]
        repeated = body.nested([iteration + 1, *results])
        _, *last = self(
            "while_loop", *inputs, condition=NestedGraph(test), body=NestedGraph(repeated)
        )
        return [*last[: step.states], *(self("stack_list", x) for x in last[step.states :])]

    def nested(self, results: Sequence[GraphTensor]) -> Dataflow:
        """Returns the graph so far, to be nested in another, with these outputs."""
        # A constant joins the graph only when a node reads it.
        named = {
            f"result {at}": x if x.name else self("identity", x) for at, x in enumerate(results)
        }
        graph = self.dataflow(named)
        return replace(graph, inputs=dict.fromkeys(graph.inputs, UNKNOWN))


def scan_graph(call: Call) -> Dataflow:
    """Returns a graph that computes a call of a scan, whose inputs are Specs."""
    builder, inputs = ScanningBuilder.with_inputs(call.inputs)
    return builder.nested(builder.add(SCAN, call._replace(inputs=inputs)))
