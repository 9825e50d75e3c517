"""The passes that turn TensorFlow 1's control flow into nested branches and loops.

TensorFlow 1 routes tensors through Switch and Merge nodes while the graph runs. The passes first
make TensorArrays and reference variables into plain dataflow, then replace the Switches and Merges
of loops, and then those of conditionals.
"""

from dataclasses import replace

from sdops.core.errors import GraphError, raise_within
from sdops.graph.dataflow import Ref
from sdops.importers.tensorflow.branches import nest_branches
from sdops.importers.tensorflow.loops import nest_loops
from sdops.importers.tensorflow.operations import (
    MERGES,
    SWITCH_OUTPUT,
    SWITCHES,
    VALUE_INDEX,
    Operation,
    Operations,
    Predicate,
    Region,
    attribute,
    describe_node,
    identity_chain,
    make_identity,
    output_name,
)
from sdops.importers.tensorflow.reference_variables import insert_variable_reads
from sdops.importers.tensorflow.tensor_arrays import connect_flows

_MAX_SWITCH_OUTPUTS = 10_000


def structure_control_flow(region: Region, *, whole: bool = False) -> Region:
    """Returns the region in topological order, with nested branches and loops for control flow.

    Unless `whole` is true, only the operations that the region's results and effects need are kept.
    """
    region = _split_outputs(region._replace(operations=connect_flows(region.operations)))
    operations = nest_loops(insert_variable_reads(region.operations))
    return nest_branches(region._replace(operations=operations), whole=whole)


def _split_outputs(region: Region) -> Region:
    """Returns the region with a separate operation for each output of a Switch or Merge.

    Later passes can then treat an operation as a whole as live or dead.
    """
    given = region.operations
    routers = {name for name, each in given.items() if each.op in (*SWITCHES, *MERGES)}
    if not routers:
        return region

    def source(ref: Ref) -> Ref:
        """Returns the Ref to read in place of `ref`, once outputs are separate operations."""
        return Ref(output_name(*ref)) if ref.node in routers else ref

    def control(name: str) -> str:
        """Returns the operation to wait for in place of the control input `name`."""
        return f"{name}:data" if name in routers and given[name].op in SWITCHES else name

    renamed = {
        name: replace(
            each, inputs=tuple(map(source, each.inputs)), after=tuple(map(control, each.after))
        )
        for name, each in given.items()
    }
    operations: Operations = {}
    for name, each in renamed.items():
        try:
            parts = _switch_parts(each, renamed) if each.op in SWITCHES else [each]
        except Exception as error:
            raise_within(describe_node(name, each.op), error)
        if each.op in MERGES:
            parts.append(Operation(f"{name}:1", VALUE_INDEX, (Ref(name),), auxiliary=True))
        operations |= {part.name: part for part in parts}
    results, effects = tuple(map(source, region.results)), tuple(map(control, region.effects))
    return region._replace(operations=operations, results=results, effects=effects)


def _switch_parts(switch: Operation, operations: Operations) -> list[Operation]:
    """Returns the operations that replace a Switch: an Identity of its data, and its outputs."""
    if len(switch.inputs) != 2:
        raise GraphError(f"it takes 2 inputs, got {len(switch.inputs)}")
    data, chooser = switch.inputs
    count = attribute(switch, "num_outs").i if switch.op == "_SwitchN" else None
    if count is not None and not 0 < count <= _MAX_SWITCH_OUTPUTS:
        raise GraphError(f"num_outs must be from 1 to {_MAX_SWITCH_OUTPUTS}, got {count}")
    # The Switches of one cond may read different Identities of its predicate, so use the original.
    *copies, original = identity_chain(chooser, operations)
    waits = [name for ref in copies for name in operations[ref.node].after]
    routed = make_identity(f"{switch.name}:data", data, (*switch.after, *waits), named=False)
    ports = [
        Operation(
            output_name(switch.name, outcome.value),
            SWITCH_OUTPUT,
            (Ref(routed.name),),
            detail=outcome,
            implicit_inputs=(original.node,),
        )
        for outcome in Predicate(original, count).outcomes()
    ]
    return [routed, *ports]
