"""Running an OpenCV cascade over tiles, a stage at a time.

While many windows live, a block of sixteen neighbours shares each load. Once few do, blocks
would run nearly empty, so the integrals of sixteen scattered survivors are copied side by side.
"""

from typing import NamedTuple

import numpy as np

from haarcade.arrays import Array
from haarcade.opencv.kernels.stage import CORNERS, LANES, NodeTables, normalise, run_stage
from haarcade.opencv.kernels.tile import SQUARES, LevelTile, PlaneLayout, RowScratch, integrate_tile
from haarcade.simd.compiler import inlined, kernel
from haarcade.simd.lanes import bit_count, copy_transposed, gather, load, lowest_bit, store
from haarcade.simd.tickets import take_ticket

TILE_WIDTH = 320
TILE_HEIGHT = 128
PACKED = 2
"""The layout of copied survivors. Layouts 0 and 1 are the tiles of step 1 and step 2."""
_ALL = (1 << LANES) - 1
_EVEN_BITS = 0x55555


class Packing(NamedTuple):
    """How and when to copy survivors."""

    first_runs: Array
    """The first run of each step's layout, then the number of runs."""
    run_starts: Array
    """Runs of sixteen values cover a window's corners: the distance to each from its place."""
    run_places: Array
    """N×16 int32: where each value goes in the copy."""
    last_stages: Array
    """For a copy made before each stage, the last stage that it serves."""
    costs: Array
    """The cost of that copy and those stages, as a number of blocks left where they are."""


class TileScratch(NamedTuple):
    planes: Array
    factors: Array
    """float32: each window's normalisation, by its place."""
    last_sums: Array
    """float64: each window's last stage, by its place."""
    blocks: Array
    """int64, ascending: a place shifted left by 16, and a bit for each live window from there."""
    copy: Array
    members: Array
    """int32: the places of the windows in the copy."""
    ways: Array
    skips: Array
    """For each row: whether the tile to the left skipped this one's first window."""


@inlined
def _keep(blocks: Array, count: int, place: int, alive: int) -> int:
    """Add a block's survivors to a list, filling the last block first. Return the new length.

    A list never needs more blocks than its windows came from, so it can be rewritten in place.
    """
    if alive and count:
        last = np.uint64(count - 1)
        gap = min(place - (blocks[last] >> LANES), LANES)
        blocks[last] |= (alive << gap) & _ALL
        alive &= ~(_ALL >> gap)
    if alive:
        first = lowest_bit(alive)
        blocks[np.uint64(count)] = (place + first) << LANES | alive >> first
        count += 1
    return count


@inlined
def _skipped(rejected: int, carry: int) -> int:
    """OpenCV skips the window after one that stage 0 rejects; a skipped window rejects nothing.

    So within each run of rejections, every second one counts. Adding a run's first bit to the
    run tells whether it starts at an even or an odd place. Bit 16 is the next block's `carry`.
    """
    rejected &= ~carry
    follows = rejected << 1 | carry
    odd_starts = rejected & ~follows & ~_EVEN_BITS
    return (_EVEN_BITS ^ (odd_starts + rejected) << 1) & follows


@inlined
def _first_stage(
    nodes: NodeTables, layout: PlaneLayout, tile: LevelTile, scratch: TileScratch
) -> int:
    count, form, across = 0, tile.step - 1, (tile.width + tile.step - 1) // tile.step
    area = float((layout.window_width - 2) * (layout.window_height - 2))
    inner = (tile.step * (len(nodes.ways_in) + 1) - 1) * CORNERS
    squares = SQUARES * layout.plane
    for y in range(0, tile.height, tile.step):
        carry = scratch.skips[y] if tile.left else 0
        for x in range(0, across, LANES):
            place, alive = y * layout.pitch + x, (1 << min(across - x, LANES)) - 1
            factors = load(scratch.factors, place, LANES)
            if not nodes.is_lbp:
                factors, usable = normalise(
                    scratch.planes, place, squares, nodes.corners, inner, area
                )
                store(scratch.factors, place, factors)
                alive &= usable
            if not alive:
                carry = 0
                continue
            passed, total = run_stage(
                nodes, 0, form, scratch.planes, place, factors, alive, scratch.ways
            )
            if len(nodes.stage_thresholds) == 1:
                store(scratch.last_sums, place, total)
            skipped = _skipped(alive & ~passed, carry)
            carry = skipped >> LANES
            count = _keep(scratch.blocks, count, place, passed & ~skipped)
        scratch.skips[y] = carry
    return count


@inlined
def _stage_in_place(
    nodes: NodeTables, stage: int, form: int, scratch: TileScratch, count: int
) -> int:
    kept = 0
    for index in range(count):
        block = scratch.blocks[index]
        place = block >> LANES
        factors = load(scratch.factors, place, LANES)
        passed, total = run_stage(
            nodes, stage, form, scratch.planes, place, factors, block, scratch.ways
        )
        if stage == len(nodes.stage_thresholds) - 1:
            store(scratch.last_sums, place, total)
        kept = _keep(scratch.blocks, kept, place, passed)
    return kept


@inlined
def _stages_packed(
    nodes: NodeTables, packing: Packing, first: int, form: int, scratch: TileScratch, count: int
) -> int:
    kept = index = place = waiting = 0
    while waiting or index < count:
        filled = 0
        while filled < LANES and (waiting or index < count):
            if not waiting:
                place, waiting = scratch.blocks[index] >> LANES, scratch.blocks[index] & _ALL
                index += 1
            scratch.members[filled] = place + lowest_bit(waiting)
            waiting &= waiting - 1
            filled += 1
        members = load(scratch.members, 0, LANES)
        for run in range(packing.first_runs[form], packing.first_runs[form + 1]):
            places = load(packing.run_places, run * LANES, LANES)
            copy_transposed(
                scratch.planes[packing.run_starts[run] :], members, scratch.copy, places
            )
        factors = gather(scratch.factors, members, np.float32)
        alive, stage = (1 << filled) - 1, first
        while alive and stage <= packing.last_stages[first]:
            alive, _ = run_stage(
                nodes, stage, PACKED, scratch.copy, 0, factors, alive, scratch.ways
            )
            stage += 1
        while alive:
            kept = _keep(scratch.blocks, kept, scratch.members[lowest_bit(alive)], 1)
            alive &= alive - 1
    return kept


@inlined
def _window_count(blocks: Array, count: int) -> int:
    windows = 0
    for index in range(count):
        windows += bit_count(blocks[index] & _ALL)
    return windows


@inlined
def _mark_depth(
    layout: PlaneLayout, tile: LevelTile, blocks: Array, depths: Array, depth: float
) -> None:
    for block in blocks:
        alive = block & _ALL
        while alive:
            y, x = divmod((block >> LANES) + lowest_bit(alive), layout.pitch)
            depths[(tile.top + y) // tile.step, tile.left // tile.step + x] = depth
            alive &= alive - 1


@inlined
def _scan_tile(
    nodes: NodeTables,
    packing: Packing,
    layout: PlaneLayout,
    tile: LevelTile,
    scratch: TileScratch,
    depths: Array,
) -> int:
    count, stage = _first_stage(nodes, layout, tile, scratch), 1
    stages = len(nodes.stage_thresholds)
    while count:
        if depths.size:
            _mark_depth(layout, tile, scratch.blocks[:count], depths, stage / stages)
        if stage == stages:
            break
        batches = (_window_count(scratch.blocks, count) + LANES - 1) // LANES
        if batches * packing.costs[stage] < count and not depths.size:
            count = _stages_packed(nodes, packing, stage, tile.step - 1, scratch, count)
            stage = packing.last_stages[stage] + 1
        else:
            count = _stage_in_place(nodes, stage, tile.step - 1, scratch, count)
            stage += 1
    return count


@kernel
def scan_bands(
    grey: Array,
    bands: Array,
    tickets: Array,
    nodes: NodeTables,
    packing: Packing,
    layout: PlaneLayout,
    rows: RowScratch,
    scratch: TileScratch,
    depths: Array,
) -> Array:
    """Return a row of level, y, x and the last stage's sum for each window that passes.

    A band is a level's index, width, height and step, then its top row and number of rows.
    Threads that share `tickets` share out the bands.
    Unless `depths` is empty, all bands are of one level, and it gets each window's share of stages.
    """
    found, length = np.empty((64, 4)), 0
    for _ in range(len(bands)):
        ticket = take_ticket(tickets)
        if ticket >= len(bands):
            break
        band = bands[ticket]
        level, width, step = band[0], band[1], band[3]
        across = width + 1 - layout.window_width
        for left in range(0, across, TILE_WIDTH):
            tile = LevelTile(
                width, band[2], step, left, band[4], min(across - left, TILE_WIDTH), band[5]
            )
            integrate_tile(grey, tile, layout, rows, scratch.planes)
            count = _scan_tile(nodes, packing, layout, tile, scratch, depths)
            if length + count * LANES > len(found):
                old, found = found, np.empty((2 * (length + count * LANES), 4))
                for row in range(length):
                    store(found, 4 * row, load(old, 4 * row, 4))
            for index in range(count):
                alive = scratch.blocks[index] & _ALL
                while alive:
                    place = (scratch.blocks[index] >> LANES) + lowest_bit(alive)
                    alive &= alive - 1
                    found[length, 0] = level
                    found[length, 1] = tile.top + place // layout.pitch
                    found[length, 2] = left + place % layout.pitch * step
                    found[length, 3] = scratch.last_sums[place]
                    length += 1
    return found[:length]
