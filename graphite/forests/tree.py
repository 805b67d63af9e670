"""The compiled kernels that grow one honest tree.

They share a file because numba's cache notices changes only in a function's own file. Indices in
the inner loops are unsigned, which spares numba a test for negative ones.

A tree splits on one response or several. Their number comes as the length of a tuple, as does that
of a tally's words. numba compiles a version for each length, and so unrolls the innermost loops.
"""

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from graphite.core.compiled import compiled

HIGHEST, MISSING = 254, 255  # measured values take the codes 0 to HIGHEST, and NaN the last
N_BINS = MISSING + 1
BELOW, WHOLE = N_BINS, N_BINS + 1  # a histogram's spare rows: the sum left of a cut, and the node's
# Columns of `nodes`. The right child follows the left one; a leaf has LEFT = 0. A unit goes left
# if (code + SHIFT) mod 256 <= CUT, so SHIFT = 1 wraps the code of NaN from last place to first.
FEATURE, CUT, SHIFT, LEFT = range(4)
# Columns of `units`: the weight, the time rank for log-rank splits, and the weighted pair (A, B).
# A has a column per response. B follows: a single number, or a matrix row by row.
WEIGHT, RANK, A = range(3)
# Columns of a node's `labels`, and of the histogram that sums them: a residual per response.
SIZE, BALANCE, RESIDUAL = range(3)
# A word tallies three counts, 21 bits each, so that a histogram adds them in one step. The first
# count is of events, and the others are of each arm's units.
PER_WORD, BITS = 3, 21
OVERDRAWN = (1 + (1 << BITS) + (1 << 2 * BITS)) << (BITS - 1)  # set if any count is below 0
FAR_OUT = 4.0  # standard errors by which a child must differ, to be excused its least share
TIE = 1 + 1e-9  # a split must beat the best one so far by more than rounding error


def tally(events: np.ndarray, units_by_arm: np.ndarray) -> np.ndarray:
    """Rows of counts, (rows,) and (rows, arms), packed as (rows, words)."""
    words = np.zeros((len(events), units_by_arm.shape[1] // PER_WORD + 1), np.int64)
    for place, count in enumerate([events, *units_by_arm.T]):
        words[:, place // PER_WORD] += count.astype(np.int64) << (place % PER_WORD * BITS)
    return words


@compiled
def grow(
    codes: np.ndarray,
    units: np.ndarray,
    tallies: np.ndarray,
    picking: np.ndarray,
    filling: np.ndarray,
    seed: int,
    mean_features: float,
    min_node: int,
    min_arms: tuple[int, ...],
    min_share: float,
    log_rank: bool,
    responses: tuple[int, ...],
) -> tuple[np.ndarray, np.ndarray]:
    """Grow a tree whose splits are chosen by the `picking` rows and whose leaves hold `filling`.

    Both lists are reordered in place; for `log_rank` they must come sorted by RANK. `min_arms` is
    the tally of units that a child keeps. Returns the nodes, and the leaf of each row of the
    reordered `filling`.
    """
    np.random.seed(seed)  # numba's own generator, which is private to this thread
    capacity = 2 * len(filling) + 1
    nodes, spans = np.zeros((capacity, 4), np.int32), np.zeros((capacity, 4), np.int32)
    leaf_of = np.zeros(len(filling), np.int32)
    spare = np.zeros(len(picking) + len(filling), np.int32)
    features = np.zeros(len(codes), np.int32)
    for i in range(len(features)):
        features[i] = i
    n_responses, n_words = len(responses), len(min_arms)
    padded = RESIDUAL + n_responses + n_responses % 2  # so that rows stay aligned
    labels = np.zeros((len(picking), padded), np.float64)
    node_tallies = np.zeros((n_words, len(picking)), np.int64)
    sums = np.zeros((N_BINS + 2, padded), np.float64)
    counts, occupied = np.zeros((n_words, N_BINS + 2), np.int64), np.zeros(4, np.int64)
    totals = np.zeros(units.shape[1], np.float64)

    spans[0, 1], spans[0, 3] = len(picking), len(filling)
    node, n_nodes = 0, 1
    while node < n_nodes:
        start, stop, first, last = spans[node, 0], spans[node, 1], spans[node, 2], spans[node, 3]
        rows, split = picking[start:stop], nodes[node]
        found = False
        if len(rows) > min_node and last - first > 1:
            if log_rank:
                noise = _log_rank_labels(units, rows, labels)
            elif len(responses) == 1:
                noise = _ratio_labels(units, rows, labels)
            else:
                noise = _vector_labels(units, rows, labels, totals, responses)
            for i in range(len(rows)):  # gathered once, as labels are, for all features to read
                for word in range(n_words):
                    node_tallies[word, i] = tallies[np.uint32(rows[i]), word]
            tried = min(max(np.random.poisson(mean_features), 1), len(features))
            for i in range(tried):
                j = i + int(np.random.random() * (len(features) - i))
                features[i], features[j] = features[j], features[i]
            events = int(np.ceil(min_share * len(rows)))
            needs = min_arms, events, min(events, min_node)
            found = _best_split(
                codes, features[:tried], rows, labels, node_tallies, needs, min_share, noise,
                sums, counts, occupied, split, responses,
            )  # fmt: skip
        if not found:
            for i in range(first, last):
                leaf_of[i] = node
            node += 1
            continue
        middle = start + _partition(rows, codes, split, spare)
        centre = first + _partition(filling[first:last], codes, split, spare)
        if centre == first:  # an empty child is pruned: its sibling takes this node's place
            spans[node, 0] = middle
        elif centre == last:
            spans[node, 1] = middle
        else:
            split[LEFT] = n_nodes
            left, right = spans[n_nodes], spans[n_nodes + 1]
            left[0], left[1], left[2], left[3] = start, middle, first, centre
            right[0], right[1], right[2], right[3] = middle, stop, centre, last
            node, n_nodes = node + 1, n_nodes + 2
    return nodes[:n_nodes], leaf_of


@compiled
def _ratio_labels(units: np.ndarray, rows: np.ndarray, labels: np.ndarray) -> float:
    """Label rows with A - B θ, for the node's θ. Returns the gain that rounding alone can give."""
    a = b = size = magnitude = 0.0
    for row in rows:
        a, b, size = a + units[row, A], b + units[row, A + 1], size + units[row, WEIGHT]
        magnitude += abs(units[row, A])
    theta = a / b
    for i in range(len(rows)):
        row = np.uint32(rows[i])
        labels[i, RESIDUAL] = units[row, A] - units[row, A + 1] * theta
        labels[i, SIZE], labels[i, BALANCE] = units[row, WEIGHT], units[row, A + 1]
    return (1e-12 * magnitude / size) ** 2


@compiled
def _vector_labels(
    units: np.ndarray,
    rows: np.ndarray,
    labels: np.ndarray,
    totals: np.ndarray,
    responses: tuple[int, ...],
) -> float:
    """`_ratio_labels` for several responses, as L⁻¹ (A - B θ), where L L' is the node's B.

    That makes the gain the fall in squared error, whichever arm is the control.
    """
    for column in range(len(totals)):
        totals[column] = 0.0
    for row in rows:
        for column in range(len(totals)):
            totals[column] += units[np.uint32(row), column]
    width = len(responses)
    b, is_matrix = A + width, len(totals) > A + width + 1
    root, theta = np.zeros((width, width), np.float64), totals[A:b]
    for j in range(width):
        for k in range(j + 1):
            rest = totals[b + j * width + k] if is_matrix else totals[b] * (j == k)
            for m in range(k):
                rest -= root[j, m] * root[k, m]
            root[j, k] = np.sqrt(rest) if j == k else rest / root[k, k]
    for j in range(width):
        for k in range(j):
            theta[j] -= root[j, k] * theta[k]
        theta[j] /= root[j, j]
    for j in range(width - 1, -1, -1):
        for k in range(j + 1, width):
            theta[j] -= root[k, j] * theta[k]
        theta[j] /= root[j, j]

    magnitude = 0.0
    for i in range(len(rows)):
        row = np.uint32(rows[i])
        for j in range(width):
            residual = units[row, np.uint32(A + j)]
            magnitude += abs(residual) / root[j, j]
            if is_matrix:
                for k in range(width):
                    residual -= units[row, np.uint32(b + j * width + k)] * theta[k]
                for k in range(j):
                    residual -= root[j, k] * labels[i, np.uint32(RESIDUAL + k)]
            else:
                residual -= units[row, b] * theta[j]
            labels[i, np.uint32(RESIDUAL + j)] = residual / root[j, j]
        labels[i, SIZE] = labels[i, BALANCE] = units[row, WEIGHT]
    return (1e-12 * magnitude / totals[WEIGHT]) ** 2


@compiled
def _log_rank_labels(units: np.ndarray, rows: np.ndarray, labels: np.ndarray) -> float:
    """Label rows with events seen (A) less events expected under the node's Nelson-Aalen curve."""
    at_risk = hazard = 0.0
    for i in range(len(rows) - 1, -1, -1):  # summed from the end, so that no weight cancels
        at_risk += units[rows[i], WEIGHT]
        labels[i, SIZE] = at_risk
    start = 0
    while start < len(rows):
        stop, events = start, 0.0
        while stop < len(rows) and units[rows[stop], RANK] == units[rows[start], RANK]:
            stop, events = stop + 1, events + units[rows[stop], A]
        hazard += events / labels[start, SIZE]
        for i in range(start, stop):
            row = np.uint32(rows[i])
            expected = units[row, WEIGHT] * hazard
            labels[i, RESIDUAL] = units[row, A] - expected
            labels[i, SIZE], labels[i, BALANCE] = expected, units[row, WEIGHT]
        start = stop
    return 1e-24


@compiled
def _best_split(
    codes: np.ndarray,
    features: np.ndarray,
    rows: np.ndarray,
    labels: np.ndarray,
    tallies: np.ndarray,
    needs: tuple[tuple[int, ...], int, int],
    min_share: float,
    best: float,
    sums: np.ndarray,
    counts: np.ndarray,
    occupied: np.ndarray,
    split: np.ndarray,
    responses: tuple[int, ...],
) -> bool:
    """Write into `split` the balanced split with the highest gain above `best`, if there is one.

    Residuals sum to 0, so a regression tree's gain is proportional to
    |left residual|² / (left size x right size). `needs` has a tally of arms, and two event counts.
    Each child must keep the arms, `min_share` of the balance and the first count; or just the arms
    and the second, if it stands far out, as the carriers of a rare marker do. `sums`, `counts` and
    `occupied` are a histogram, left empty again.

    The first response and the first word are summed in registers, and any others in row BELOW.
    """
    arms, events, fewest_events = needs
    n_responses, n_labels, n_words = len(responses), RESIDUAL + len(responses), len(arms)
    need, least_need = arms[0] + events, arms[0] + fewest_events
    size = balance = squares = 0.0
    whole, found = 0, False
    for i in range(len(rows)):
        size, balance = size + labels[i, SIZE], balance + labels[i, BALANCE]
        whole += tallies[0, i]
        for j in range(RESIDUAL, n_labels):
            squares += labels[i, j] ** 2
    overdrawn = whole - 2 * least_need
    for word in range(1, n_words):
        counts[word, WHOLE] = 0
        for i in range(len(rows)):
            counts[word, WHOLE] += tallies[word, i]
        overdrawn |= counts[word, WHOLE] - 2 * arms[word]
    if overdrawn & OVERDRAWN:
        return False
    least, sliver = min_share * balance / TIE, 1e-12 * size
    # As rare for a χ² with this many degrees of freedom as FAR_OUT is for one.
    far_out = (FAR_OUT + np.sqrt(n_responses) - 1) ** 2 / n_responses * squares / size**2

    for feature in features:
        for i in range(len(rows)):
            code = codes[np.uint32(feature), np.uint32(rows[i])]
            for j in range(n_labels):
                sums[code, j] += labels[i, j]
            for word in range(n_words):
                counts[word, code] += tallies[word, i]
            occupied[np.uint8(code >> 6)] |= 1 << (code & 63)

        any_missing = occupied[3] < 0  # the last bit
        for shift in range(int(any_missing), -1, -1):  # NaN to the left, then to the right
            residual, left = shift * sums[MISSING, RESIDUAL], shift * sums[MISSING, SIZE]
            kept, count, previous = shift * sums[MISSING, BALANCE], shift * counts[0, MISSING], -1
            for j in range(RESIDUAL + 1, n_labels):
                sums[BELOW, j] = shift * sums[MISSING, j]
            for word in range(1, n_words):
                counts[word, BELOW] = shift * counts[word, MISSING]
            for quarter in range(len(occupied)):
                bits = occupied[quarter]
                while bits:  # only the occupied bins, so that small nodes cost little
                    code = np.uint8(64 * quarter + trailing_zeros(bits))  # type: ignore[call-arg]
                    bits &= bits - 1
                    square, product = residual * residual, left * (size - left)
                    for j in range(RESIDUAL + 1, n_labels):
                        square += sums[BELOW, j] ** 2
                    if (
                        square > best * product
                        and _both_keep(count, whole, least_need)
                        and (
                            square > far_out * product
                            or (_both_keep(count, whole, need) and _inside(kept, balance, least))
                        )
                        and _inside(left, size, sliver)
                        and _is_boundary(previous, code, shift)
                        and _both_keep_other_arms(counts, arms)
                    ):
                        best, found = TIE * square / product, True
                        # Where the node has no NaN to learn from, NaN follows the larger child.
                        wrap = shift if any_missing else int(2 * kept > balance)
                        cut = HIGHEST if code == MISSING else (previous + code - 1) // 2
                        split[FEATURE], split[CUT], split[SHIFT] = feature, cut + wrap, wrap
                    residual, left = residual + sums[code, RESIDUAL], left + sums[code, SIZE]
                    kept, count, previous = (
                        kept + sums[code, BALANCE],
                        count + counts[0, code],
                        code,
                    )
                    for j in range(RESIDUAL + 1, n_labels):
                        sums[BELOW, j] += sums[code, j]
                        sums[code, j] = sums[code, j] if shift else 0.0
                    for word in range(1, n_words):
                        counts[word, BELOW] += counts[word, code]
                        counts[word, code] *= shift
                    if not shift:
                        sums[code, RESIDUAL] = sums[code, SIZE] = sums[code, BALANCE] = 0.0
                        counts[0, code] = 0
        occupied[0] = occupied[1] = occupied[2] = occupied[3] = 0
    return found


@compiled
def _both_keep(left: int, whole: int, need: int) -> bool:
    """Whether each child has enough of all three counts of a word."""
    return not ((left - need) | (whole - left - need)) & OVERDRAWN


@compiled
def _both_keep_other_arms(counts: np.ndarray, arms: tuple[int, ...]) -> bool:
    enough = True
    for word in range(1, len(arms)):
        enough &= _both_keep(counts[word, BELOW], counts[word, WHOLE], arms[word])
    return enough


@compiled
def _inside(left: float, total: float, least: float) -> bool:
    """Whether each child gets more than `least` of the total."""
    return (least < left) & (left < total - least)


@compiled
def _is_boundary(previous: int, code: np.uint8, shift: int) -> bool:
    """Whether a measured value lies to the left, and `code` is not NaN's, already sent there."""
    return previous >= 0 and not (shift == 1 and code == MISSING)


@compiled
def _partition(rows: np.ndarray, codes: np.ndarray, split: np.ndarray, spare: np.ndarray) -> int:
    """Move the rows that go left to the front, in order and without a branch, and count them."""
    column, cut, shift = codes[split[FEATURE]], split[CUT], split[SHIFT]
    n_left = 0
    for i in range(len(rows)):
        row = rows[i]
        rows[np.uint32(n_left)] = spare[np.uint32(i - n_left)] = row
        n_left += (column[np.uint32(row)] + shift) & 255 <= cut
    for i in range(len(rows) - n_left):
        rows[np.uint32(n_left + i)] = spare[i]
    return n_left


@compiled
def deal(
    half: np.ndarray, order: np.ndarray, clusters: np.ndarray, seed: int
) -> tuple[np.ndarray, np.ndarray]:
    """Deal the clusters in `half` evenly into picking and filling rows, each listed in `order`."""
    np.random.seed(seed)
    role, wanted = np.zeros(len(clusters), np.int32), len(half) // 2
    for i in range(len(half)):
        picks = np.random.random() * (len(half) - i) < wanted
        role[half[i]], wanted = 2 - picks, wanted - picks
    picking, filling = np.zeros(len(order) + 1, np.int32), np.zeros(len(order) + 1, np.int32)
    n_picking = n_filling = 0
    for row in order:
        picking[n_picking] = filling[n_filling] = row
        n_picking += role[clusters[row]] == 1
        n_filling += role[clusters[row]] == 2
    return picking[:n_picking], filling[:n_filling]
