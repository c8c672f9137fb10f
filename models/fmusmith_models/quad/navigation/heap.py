"""A priority queue in an array, so that a search can pause between samples and be saved with the FMU's state.

Row 0 holds the number of entries; the others are (priority, item).
"""

from fmusmith_models.quad.geometry import Floats


def clear(heap: Floats) -> None:
    heap[0, 0] = 0


def is_empty(heap: Floats) -> bool:
    return bool(heap[0, 0] == 0)


def push(heap: Floats, priority: float, item: int) -> None:
    heap[0, 0] += 1
    row = int(heap[0, 0])
    while row > 1 and heap[row >> 1, 0] > priority:
        heap[row, 0], heap[row, 1] = heap[row >> 1, 0], heap[row >> 1, 1]
        row >>= 1
    heap[row, 0], heap[row, 1] = priority, item


def pop(heap: Floats) -> tuple[float, int]:
    lowest, last = (heap[1, 0], int(heap[1, 1])), int(heap[0, 0])
    heap[0, 0] = last - 1
    row = 1
    while 2 * row < last:
        child = 2 * row + int(heap[2 * row + 1, 0] < heap[2 * row, 0])
        if heap[child, 0] >= heap[last, 0]:
            break
        heap[row, 0], heap[row, 1] = heap[child, 0], heap[child, 1]
        row = child
    heap[row, 0], heap[row, 1] = heap[last, 0], heap[last, 1]
    return lowest
