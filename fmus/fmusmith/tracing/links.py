"""Finds the states that pull each other along, and that are therefore of one size whatever their unit."""

from itertools import permutations
from typing import Any

import casadi as ca

from fmusmith.tracing.tape import Tape

SUMS = (ca.OP_ADD, ca.OP_SUB, ca.OP_NEG, ca.OP_TWICE)
MOST_TERMS = 8


def links(tape: Tape, rates: list[int], x: Any, jacobian: Any) -> list[tuple[int, int]]:
    """Pairs of a leader and a follower: the two are added or subtracted, and the leader accelerates the follower.

    Along a chain at rest, a wave reaches the far states as a very high power of time. No stride makes that accurate
    against their own sizes, so they take the size of their neighbours. The pairs are in an order in which one pass
    carries a size along a chain in either direction.
    """
    index_of = {symbol.element_hash(): index for index, symbol in enumerate(x.nonzeros())}
    states: dict[int, int] = {}
    terms: dict[int, frozenset[int]] = {}
    for number in sorted(tape.needed_by(rates)):
        if tape.operations[number] == ca.OP_PARAMETER and (key := tape.nodes[number].element_hash()) in index_of:
            states[number] = index_of[key]
            terms[number] = frozenset([index_of[key]])
        elif tape.operations[number] in SUMS:
            added = frozenset().union(*(terms.get(operand, ()) for operand in tape.operands[number]))
            if len(added) <= MOST_TERMS:
                terms[number] = added
    speed = {position: states[root] for position, root in enumerate(rates) if root in states}
    found = set()
    for leader, follower in {pair for added in set(terms.values()) for pair in permutations(added, 2)}:
        if jacobian.has_nz(follower, leader):
            found.add((leader, follower))
        elif leader in speed and follower in speed and jacobian.has_nz(speed[follower], leader):
            found |= {(leader, follower), (speed[leader], speed[follower])}
    return sorted(p for p in found if p[0] < p[1]) + sorted((p for p in found if p[0] > p[1]), reverse=True)
