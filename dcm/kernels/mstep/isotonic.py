"""Solve isotonic regression on a partial order exactly, by recursive partitioning (Maxwell and Muckstadt, 1985).

    minimise Σ_i total_i (x_i − right_i / total_i)²    subject to x_low ≤ x_high on every edge

The same x maximises the binomial likelihood under these constraints. A block of nodes is split into the upper set that
most exceeds the block's mean, and the rest. That set is a minimum cut, found by Dinic's (1970) method: excess flows up
any edge, and back down as far as it has come up. No flow crosses a cut, so both parts go on from the flow they have.
"""

from typing import Any

import numpy as np

from dcm.kernels.jit.decorators import inlined_step, step

_UNREACHED = -1
_LEAST = 1e-300  # the least flow that can be sent back


@step
def _list_arcs(edges: np.ndarray, first: np.ndarray, arcs: np.ndarray) -> None:
    """List for each node i of a graph the arcs that leave it, as arcs[first[i]:first[i + 1]].

    Each edge gives an arc in both directions. An arc holds the other node in its upper 32 bits. Its lower bits are 2e
    if it goes from the low node of edge e to the high one, and 2e + 1 if it goes back.
    """
    for i in range(len(first)):
        first[i] = 0
    for end in range(2 * len(edges)):
        first[edges[end >> 1, end & 1]] += 1
    for i in range(1, len(first)):
        first[i] += first[i - 1]
    for end in range(2 * len(edges)):
        first[edges[end >> 1, end & 1]] -= 1
        arcs[first[edges[end >> 1, end & 1]]] = edges[end >> 1, end & 1 ^ 1] << 32 | end


@step
def _keep_within(block: np.ndarray, first: np.ndarray, arcs: np.ndarray) -> None:
    """Drop from a graph's lists of arcs those that join nodes with different labels in `block`."""
    kept, start = 0, 0
    for node in range(len(block)):
        for i in range(np.uint64(start), np.uint64(first[node + 1])):
            arcs[np.uint64(kept)] = arcs[i]
            kept += block[np.uint64(arcs[i] >> 32)] == block[node]
        start, first[node + 1] = first[node + 1], kept


@inlined_step
def _is_open(flow: np.ndarray, arc: int) -> bool:
    """Return whether more can flow along an arc of the network.

    It always can from an edge's low node to its high one, and can go back only to undo an earlier flow.
    """
    return flow[np.uint32(arc) >> np.uint32(1)] >= _LEAST * (arc & 1)


@step
def _reach(graph: Any, excess: np.ndarray, level: np.ndarray, queue: np.ndarray) -> bool:
    """Search a flow network breadth first from the nodes with positive `excess`, and store distances in `level`.

    The result says whether a node with negative excess can be reached.
    """
    first, arcs, flow = graph
    waiting, done, found = 0, 0, False
    for i in range(len(level)):
        level[i], queue[waiting] = 0 if excess[i] > 0 else _UNREACHED, i
        waiting += excess[i] > 0
    while done < waiting:
        node, done = queue[done], done + 1
        found, further = found | (excess[node] < 0), level[node] + 1
        for i in range(np.uint64(first[node]), np.uint64(first[node + 1])):
            other = np.uint64(arcs[i] >> 32)
            is_new = (level[other] == _UNREACHED) & _is_open(flow, arcs[i])
            level[other] += is_new * (further - _UNREACHED)
            queue[np.uint64(waiting)], waiting = other, waiting + is_new
    return found


@step
def _drain(graph: Any, excess: np.ndarray, level: np.ndarray, untried: np.ndarray, path: np.ndarray) -> None:
    """Send flow from nodes with positive `excess` to those with negative, as one phase of Dinic's method.

    It uses the paths on which `level` rises by one at each step, until none is left.
    """
    first, arcs, flow = graph
    for i in range(len(level)):
        untried[i] = first[i]
    for source in range(len(level)):
        path[0], depth = source, 0
        while depth >= 0 and excess[source] > 0:
            node = path[depth]
            if excess[node] < 0:
                amount = min(excess[source], -excess[node])
                for i in range(depth):
                    end = np.uint32(arcs[untried[path[i]]])
                    if end & 1:
                        amount = min(amount, flow[end >> 1])
                for i in range(depth):
                    end = np.uint32(arcs[untried[path[i]]])
                    flow[end >> 1] += amount * (1.0 - 2.0 * (end & 1))
                excess[source], excess[node], depth = excess[source] - amount, excess[node] + amount, 0
                continue
            at, last = np.uint64(untried[node]), np.uint64(first[node + 1])
            while at < last and not (level[np.uint64(arcs[at] >> 32)] == depth + 1) & _is_open(flow, arcs[at]):
                at += np.uint64(1)
            untried[node] = at
            if at < last:
                path[depth + 1], depth = arcs[at] >> 32, depth + 1
            else:
                level[node], depth = _UNREACHED, depth - 1


@step
def isotonic(
    right: np.ndarray, total: np.ndarray, edges: np.ndarray, out: np.ndarray, reals: np.ndarray, integers: np.ndarray
) -> None:
    """Write into `out` the isotonic regression of right / total, with the weights `total`, which must be above 0.

    Each row of `edges` is a pair (low, high) with low < high, and the rows are sorted by `low`. For n nodes and E
    edges, the work space must hold 3n + E reals and 6n + 2E integers.
    """
    n = len(out)
    excess, sums, sizes, flow = reals[:n], reals[n : 2 * n], reals[2 * n : 3 * n], reals[3 * n :]
    block, level, upper, queue = integers[:n], integers[n : 2 * n], integers[2 * n : 3 * n], integers[3 * n : 4 * n + 1]
    first, arcs = integers[4 * n + 1 : 5 * n + 2], integers[5 * n + 2 :]
    _list_arcs(edges, first, arcs)
    for e in range(len(edges)):
        flow[e] = 0
    for i in range(n):
        block[i], excess[i], out[i] = 0, right[i], 0.0
    n_blocks, before = 1, 0
    while n_blocks > before:
        before = n_blocks
        for b in range(n_blocks):
            sums[b], sizes[b] = 0.0, 0.0
        for i in range(n):
            sums[block[i]] += right[i]
            sizes[block[i]] += total[i]
        for i in range(n):
            mean = sums[block[i]] / sizes[block[i]]
            excess[i], out[i] = excess[i] - (mean - out[i]) * total[i], mean
        while _reach((first, arcs, flow), excess, level, queue):
            _drain((first, arcs, flow), excess, level, upper, queue)
        for b in range(n_blocks):
            upper[b] = b
        for i in range(n):
            if level[i] == _UNREACHED:
                upper[block[i]] = _UNREACHED  # the block has a lower part
        for i in range(n):
            if level[i] != _UNREACHED:
                if upper[block[i]] == _UNREACHED:
                    upper[block[i]], n_blocks = n_blocks, n_blocks + 1
                block[i] = upper[block[i]]
        _keep_within(block, first, arcs)
    for e in range(len(edges)):  # only rounding can have broken the order
        out[edges[e, 1]] = max(out[edges[e, 1]], out[edges[e, 0]])
