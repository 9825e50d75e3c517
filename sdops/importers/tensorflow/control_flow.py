"""From TensorFlow 1's control flow, references and TensorArrays to regions of plain dataflow.

Switch and Merge route tensors while the graph runs. Here they give way to branches and loops, in
passes that each leave less of them.
"""

from dataclasses import replace

from sdops.core.errors import GraphError, raise_within
from sdops.graph.dataflow import Ref
from sdops.importers.tensorflow.branches import nest_branches
from sdops.importers.tensorflow.loops import nest_loops
from sdops.importers.tensorflow.operations import (
    MERGES,
    PORT,
    SWITCHES,
    VALUE_INDEX,
    Operation,
    Operations,
    Predicate,
    Region,
    attribute,
    output_name,
    passing,
    place,
    through_identities,
)
from sdops.importers.tensorflow.reference_variables import read_references
from sdops.importers.tensorflow.tensor_arrays import connect_flows

_MAX_SWITCH_OUTPUTS = 10_000


def structured(region: Region, *, whole: bool = False) -> Region:
    """The region with its operations in order. Unless `whole`, only those that it needs."""
    region = _with_one_output_each(region._replace(operations=connect_flows(region.operations)))
    operations = nest_loops(read_references(region.operations))
    return nest_branches(region._replace(operations=operations), whole=whole)


def _with_one_output_each(region: Region) -> Region:
    """Each output of a Switch or Merge as an operation, so that whole ones are live or dead."""
    given = region.operations
    routers = {name for name, each in given.items() if each.op in (*SWITCHES, *MERGES)}
    if not routers:
        return region

    def source(ref: Ref) -> Ref:
        return Ref(output_name(*ref)) if ref.node in routers else ref

    def control(name: str) -> str:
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
            raise_within(place(name, each.op), error)
        if each.op in MERGES:
            parts.append(Operation(f"{name}:1", VALUE_INDEX, (Ref(name),), auxiliary=True))
        operations |= {part.name: part for part in parts}
    results, effects = tuple(map(source, region.results)), tuple(map(control, region.effects))
    return region._replace(operations=operations, results=results, effects=effects)


def _switch_parts(switch: Operation, operations: Operations) -> list[Operation]:
    if len(switch.inputs) != 2:
        raise GraphError(f"it takes 2 inputs, got {len(switch.inputs)}")
    data, chooser = switch.inputs
    count = attribute(switch, "num_outs").i if switch.op == "_SwitchN" else None
    if count is not None and not 0 < count <= _MAX_SWITCH_OUTPUTS:
        raise GraphError(f"num_outs must be from 1 to {_MAX_SWITCH_OUTPUTS}, got {count}")
    # The Switches of one cond go by several copies of its predicate.
    *copies, original = through_identities(chooser, operations)
    waits = [name for ref in copies for name in operations[ref.node].after]
    routed = passing(f"{switch.name}:data", data, (*switch.after, *waits), named=False)
    ports = [
        Operation(
            output_name(switch.name, outcome.value),
            PORT,
            (Ref(routed.name),),
            detail=outcome,
            mentions=(original.node,),
        )
        for outcome in Predicate(original, count).outcomes()
    ]
    return [routed, *ports]
