"""The pass that chooses the order in which a plan's many results are computed."""

from sdops.compiler.ir import IRGraph
from sdops.graph.dataflow import dependency_order

# With fewer results than this, the graph's own order is kept.
_MIN_RESULTS = 4


def order_results(ir: IRGraph) -> None:
    """Computes first the results that have the shortest chains of operations before them.

    A layer's weight gradient then directly follows the gradient that it is made from, which is
    still in the cache and can be freed. Operations that are pinned or impure keep their order.
    """
    if len(ir.results) < _MIN_RESULTS:
        return
    operations = ir.operations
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
