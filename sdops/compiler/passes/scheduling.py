"""The pass that chooses the order in which a training step computes its gradients."""

from sdops.compiler.ir import IRGraph
from sdops.graph.dataflow import dependency_order

# Only a graph with an op whose name ends like this is taken to have a backward pass.
_BACKWARD_ENDINGS = ("_bp", "_grad", "sum_as")


def order_results(ir: IRGraph) -> None:
    """Computes first the results that have the shortest chains of operations before them.

    A layer's weight gradient then directly follows the gradient that it is made from, which is
    still in the cache and can be freed. Operations that are pinned or impure keep their order.
    """
    operations = ir.operations
    if not any(each.op.name.endswith(_BACKWARD_ENDINGS) for each in operations):
        return
    producers = {x: at for at, operation in enumerate(operations) for x in operation.outputs}
    needs: list[list[int]] = []
    depths: list[int] = []
    ordered: list[int] = []
    for at, operation in enumerate(operations):
        needs.append([producers[x] for x in operation.call.present() if x in producers])
        if operation.is_pinned or not operation.is_pure:
            needs[at] += ordered[-1:]
            ordered.append(at)
        depths.append(1 + max(map(depths.__getitem__, needs[at]), default=0))
    roots = {*ordered[-1:], *(producers[x] for x in ir.results if x in producers)}
    wanted = sorted(roots, key=lambda at: (depths[at], at))
    order = dependency_order(wanted, range(len(operations)), needs.__getitem__)
    ir.operations = [operations[at] for at in order]
