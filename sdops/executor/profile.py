"""Profiling of a run's time and memory, node by node."""

import json
import math
import time
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass, replace
from functools import partial
from typing import Any

from sdops.compiler.ir import Operation
from sdops.compiler.size_code import evaluate
from sdops.core import gpu
from sdops.core.arrays import owner_id
from sdops.core.containers import ArrayList, arrays_in
from sdops.core.files import PathLike, as_path, atomic_writer
from sdops.executor.plan import Plan
from sdops.executor.steps import SYMBOLS_SLOT, Step, Values
from sdops.registry import dispatch
from sdops.registry.op import Helper
from sdops.registry.platforms import CPU, Platform


@dataclass(frozen=True)
class Record:
    """The measurements of one node, or of several that were fused.

    Times are in seconds, and `start` counts from the start of the run.
    """

    node: str
    ops: tuple[str, ...]
    helper: str
    start: float
    seconds: float
    output_bytes: int
    # The bytes of tensors and scratch memory that were live, including feeds but not constants.
    live_bytes: int


@dataclass(frozen=True)
class Profile:
    """The results and measurements of `Graph.profile`. Nodes that were folded have no record."""

    results: dict[str, Any]
    records: list[Record]

    @property
    def seconds(self) -> float:
        return sum(each.seconds for each in self.records)

    @property
    def peak_bytes(self) -> int:
        return max((each.live_bytes for each in self.records), default=0)

    def save_trace(self, path: PathLike) -> None:
        """Writes the records as a Chrome trace, which Perfetto can open."""
        events = []
        for record in self.records:
            where = {"ts": 1e6 * record.start, "pid": 0, "tid": 0}
            span = {"name": record.node, "cat": "+".join(record.ops), "dur": 1e6 * record.seconds}
            events.append({"ph": "X", **where, **span, "args": asdict(record)})
            events.append(
                {"ph": "C", **where, "name": "memory", "args": {"bytes": record.live_bytes}}
            )
        with atomic_writer(as_path(path)) as file:
            file.write(json.dumps({"traceEvents": events}).encode())


def _bytes_of(value: Any) -> int:
    if isinstance(value, ArrayList):
        return sum(each.nbytes for each in arrays_in([value]))
    return int(getattr(value, "nbytes", 0))


class Profiler:
    """A `step_hook` for `Plan.run` that adds a Record to `records` for each operation."""

    def __init__(self) -> None:
        self.records: list[Record] = []
        self._owners: dict[int, int] = {}  # The id of the memory that each slot's value uses.
        self._holders: Counter[int] = Counter()  # The number of values that use each memory id.
        self._bytes: dict[int, int] = {}
        self._live = 0
        self._began = 0.0

    def __call__(self, plan: Plan) -> Iterator[Step]:
        """Yields the plan's steps, each wrapped so that it is measured."""
        self._plan = plan
        self._owners, self._holders, self._bytes, self._live = {}, Counter(), {}, 0
        self._is_starting = True
        self._began = self._began or self._now()
        for step in plan.steps:
            yield replace(step, run=partial(self._measure, step))

    def _now(self) -> float:
        """Returns the time, after waiting for any queued GPU work to finish."""
        platform: Platform = self._plan.platform
        if platform is not CPU:
            gpu.load_cupy().cuda.get_current_stream().synchronize()
        return time.perf_counter()

    def _mark_live(self, tensors: Any, values: Values) -> int:
        """Counts the tensors that are not constants as live, and returns their size in bytes."""
        slots = [self._plan.slots[each] for each in tensors if not each.is_known]
        for slot in slots:
            if slot not in self._owners:
                owner = self._owners[slot] = owner_id(values[slot])
                if not self._holders[owner]:
                    self._bytes[owner] = _bytes_of(values[slot])
                    self._live += self._bytes[owner]
                self._holders[owner] += 1
        return sum(_bytes_of(values[slot]) for slot in slots)

    def _release(self, slot: int) -> None:
        """Forgets a slot's value. Its memory stops counting as live once no slot uses it."""
        if (owner := self._owners.pop(slot, None)) is not None:
            self._holders[owner] -= 1
            if not self._holders[owner]:
                self._live -= self._bytes.pop(owner)

    def _timed(self, operation: Operation, run: Callable[[], Any]) -> Record:
        """Calls `run`, and returns a Record with its times but no helper or memory figures."""
        start = self._now()
        run()
        parts = operation.parts if operation.parts and not operation.loop else [operation]
        ops = tuple(each.op.name for each in parts)
        return Record(operation.name, ops, "", start - self._began, self._now() - start, 0, 0)

    def _measure(self, step: Step, values: Values) -> None:
        """Runs one step, and appends its records."""
        source = step.source
        if self._is_starting:
            # Give each constant a permanent holder, so that a view of one adds no live bytes.
            known = (at for x, at in self._plan.slots.items() if getattr(x, "is_known", False))
            self._holders.update(owner_id(values[at]) for at in known)
            self._is_starting = False
        if isinstance(source, Operation):
            self._mark_live(source.call.present(), values)
            with dispatch.record_helpers() as used:
                record = self._timed(source, partial(step.run, values))
            made = self._mark_live(source.outputs, values)
            helper = "nested graphs" if source.op.binder.takes_graphs else self._helper_name(used)
            self.records.append(
                replace(record, helper=helper, output_bytes=made, live_bytes=self._live)
            )
        else:
            self._measure_program(step, source, values)
        for slot in step.frees:
            self._release(slot)

    def _helper_name(self, used: list[tuple[Helper, Platform]]) -> str:
        """Returns the name to report for the last helper that an operation used."""
        if not used:  # The op bypassed dispatch, or was shape arithmetic in a GPU run.
            return "portable body on cpu"
        helper, platform = used[-1]
        module = helper.function.__module__ or ""
        is_body = module.startswith("sdops.declarable")
        return (
            f"portable body on {platform.name}"
            if is_body
            else module.removeprefix("sdops.helpers.")
        )

    def _measure_program(self, step: Step, compiled: Any, values: Values) -> None:
        """Runs a compiled program one operation at a time, and appends a record for each."""
        records = []
        sizes = [
            sum(math.prod(x.shape) * x.dtype.itemsize for x in operation.outputs)
            for operation, _ in compiled.operations
        ]
        output_bytes = evaluate(sizes, values[SYMBOLS_SLOT])

        def in_parts(run: Callable[[int, int], None]) -> None:
            first = 0
            for (operation, stop), made in zip(compiled.operations, output_bytes, strict=True):
                # An operation with no stages, such as a view, times `int()`, which does nothing.
                record = self._timed(operation, partial(run, first, stop) if first < stop else int)
                kernels = " + ".join(dict.fromkeys(compiled.program.kernels[first:stop]))
                records.append(replace(record, helper=kernels or "view", output_bytes=made))
                first = stop

        step.run(values, in_parts)
        self._mark_live([*compiled.inputs, *compiled.outputs], values)
        live = self._live + values[self._plan.slots[compiled.program]].scratch_bytes
        self.records += [replace(each, live_bytes=live) for each in records]
