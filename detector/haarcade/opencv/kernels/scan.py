"""Running an OpenCV cascade over tiles, a stage at a time.

While many windows live, a block of sixteen neighbours shares each load. Once few do, blocks
would run nearly empty, so the integrals of sixteen scattered survivors are copied side by side.
"""

from typing import Any, NamedTuple

import numpy as np

from haarcade.arrays import Array
from haarcade.opencv.kernels.stage import CORNERS, LANES, NodeTables, normalise, run_stage
from haarcade.opencv.kernels.tile import (
    SQUARES,
    LevelTile,
    PlaneLayout,
    integrate_tile,
    make_row_scratch,
)
from haarcade.simd.compiler import inlined, kernel
from haarcade.simd.counter import fetch_and_increment
from haarcade.simd.lanes import (
    bit_count,
    copy_transposed,
    gather,
    load,
    lowest_bit,
    splat,
    store,
    vector_bits,
)
from haarcade.simd.runs import load_runs
from haarcade.simd.storage import aligned_empty

TILE_WIDTH = 320
TILE_HEIGHT = 128
GROUP = vector_bits() // 128
"""Blocks that run a stage together: as many as the registers hold."""
_GROUP_LANES = GROUP * LANES
_MOST_BLOCKS = TILE_HEIGHT * TILE_WIDTH // LANES + GROUP
PACKED = 2
"""The layout of copied survivors. Layouts 0 and 1 are the tiles of step 1 and step 2."""
BAND = np.dtype(
    [(name, np.int64) for name in ("level", "level_width", "level_height", "step", "top", "height")]
)
"""A row of tiles, across one level."""
HIT = np.dtype([("level", np.int64), ("y", np.int64), ("x", np.int64), ("last_sum", np.float64)])
_ALL = (1 << LANES) - 1
_EVEN_BITS = 0x55555


class Packing(NamedTuple):
    """How and when to copy survivors."""

    slots: int
    """Values in the copy of one window."""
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
    low: Array
    """uint16: the low halves of `planes`."""
    factors: Array
    """float32: each window's normalisation, by its place."""
    last_sums: Array
    """float64: the last stage's sum for each lane of each block."""
    blocks: Array
    """int64, ascending: a place shifted left by 16, and a bit for each live window from there."""
    passed: Array
    """uint16: for each block, the windows that passed the stage just run."""
    copy: Array
    members: Array
    """int32: the places of the windows in the copy."""
    ways: Array
    skips: Array
    """For each row: whether the tile to the left skipped this one's first window."""


@kernel
def _make_scratch(nodes: NodeTables, packing: Packing, layout: PlaneLayout) -> TileScratch:
    return TileScratch(
        planes=aligned_empty(layout.planes * layout.plane, np.int32),
        low=aligned_empty(layout.planes * layout.plane, np.uint16),
        factors=aligned_empty(layout.plane, np.float32),
        last_sums=np.empty(_MOST_BLOCKS * LANES),
        blocks=np.empty(_MOST_BLOCKS, np.int64),
        passed=np.empty(_MOST_BLOCKS, np.uint16),
        copy=aligned_empty(packing.slots * LANES, np.int32),
        members=np.zeros(LANES, np.int32),
        ways=aligned_empty(nodes.way_count * _GROUP_LANES, np.int32),
        skips=np.empty(TILE_HEIGHT, np.int64),
    )


@inlined
def _passed(scratch: TileScratch, index: int) -> Any:
    return np.int64(scratch.passed[np.uint64(index)])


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
def _list_windows(
    nodes: NodeTables, layout: PlaneLayout, tile: LevelTile, scratch: TileScratch
) -> int:
    """Normalise the tile's windows, and list the blocks in which some have enough contrast."""
    count, across = 0, (tile.width + tile.step - 1) // tile.step
    area = float((layout.window_width - 2) * (layout.window_height - 2))
    inner = (tile.step * (len(nodes.ways_in) + 1) - 1) * CORNERS
    for y in range(0, tile.height, tile.step):
        for x in range(0, across, LANES):
            place, alive = y * layout.pitch + x, (1 << min(across - x, LANES)) - 1
            if not nodes.is_lbp:
                factors, usable = normalise(
                    scratch.planes,
                    splat(place, 1),
                    SQUARES * layout.plane,
                    nodes.corners,
                    inner,
                    area,
                )
                store(scratch.factors, place, factors)
                alive &= usable
            scratch.blocks[np.uint64(count)] = place << LANES | alive
            count += alive != 0
    return count


@inlined
def _replay_skips(layout: PlaneLayout, tile: LevelTile, scratch: TileScratch, count: int) -> None:
    """Take from stage 0's survivors those that OpenCV would have skipped."""
    index, across = 0, (tile.width + tile.step - 1) // tile.step
    for y in range(0, tile.height, tile.step):
        carry = scratch.skips[y] if tile.left else 0
        for place in range(y * layout.pitch, y * layout.pitch + across, LANES):
            at, skipped = np.uint64(index), 0
            if index < count and scratch.blocks[at] >> LANES == place:
                skipped = _skipped(scratch.blocks[at] & _ALL & ~_passed(scratch, index), carry)
                scratch.passed[at] &= ~skipped
                index += 1
            carry = skipped >> LANES
        scratch.skips[y] = carry


@inlined
def _stage_in_place(
    nodes: NodeTables, stage: int, form: int, scratch: TileScratch, count: int
) -> None:
    """Fill `scratch.passed`. Several blocks share the work of reading each node."""
    store(scratch.blocks, count, splat(np.int64(0), GROUP))
    for first in range(0, count, GROUP):
        places, alive = load(scratch.blocks, first, GROUP) >> LANES, 0
        for member in range(GROUP):
            alive |= (scratch.blocks[np.uint64(first + member)] & _ALL) << member * LANES
        factors = load_runs(scratch.factors, places, 0, LANES)
        passed, total = run_stage(
            nodes,
            stage,
            form,
            scratch.planes,
            scratch.low,
            places,
            factors,
            alive,
            scratch.ways,
            _GROUP_LANES,
        )
        for member in range(GROUP):
            scratch.passed[np.uint64(first + member)] = passed >> member * LANES
        if stage == len(nodes.stage_thresholds) - 1:
            store(scratch.last_sums, first * LANES, total)


@inlined
def _keep_passed(scratch: TileScratch, count: int) -> int:
    kept = 0
    for index in range(count):
        place = scratch.blocks[index] >> LANES
        kept = _keep(scratch.blocks, kept, place, _passed(scratch, index))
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
                nodes,
                stage,
                PACKED,
                scratch.copy,
                None,
                splat(np.int64(0), 1),
                factors,
                alive,
                scratch.ways,
                LANES,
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
    layout: PlaneLayout,
    tile: LevelTile,
    scratch: TileScratch,
    count: int,
    depths: Array,
    depth: float,
) -> None:
    for index in range(count):
        block, alive = scratch.blocks[index], _passed(scratch, index)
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
    """Return the number of blocks that reached the last stage. `scratch.passed` has its verdict."""
    count, stage = _list_windows(nodes, layout, tile, scratch), 0
    stages = len(nodes.stage_thresholds)
    while count:
        batches = (_window_count(scratch.blocks, count) + LANES - 1) // LANES
        if stage and batches * packing.costs[stage] < count and not depths.size:
            count = _stages_packed(nodes, packing, stage, tile.step - 1, scratch, count)
            stage = packing.last_stages[stage] + 1
            continue
        _stage_in_place(nodes, stage, tile.step - 1, scratch, count)
        if not stage:
            _replay_skips(layout, tile, scratch, count)
        stage += 1
        if depths.size:
            _mark_depth(layout, tile, scratch, count, depths, stage / stages)
        if stage == stages:
            break
        count = _keep_passed(scratch, count)
    return count


@kernel
def scan_bands(
    grey: Array,
    bands: Array,
    next_band: Array,
    nodes: NodeTables,
    packing: Packing,
    layout: PlaneLayout,
    depths: Array,
) -> Array:
    """Return a HIT for each window that passes. Threads that share `next_band` share the bands.

    Unless `depths` is empty, all bands are of one level, and it gets each window's share of stages.
    """
    rows = make_row_scratch(grey.shape[1], layout, TILE_HEIGHT)
    scratch, hits, length = _make_scratch(nodes, packing, layout), np.empty(64, HIT), 0
    for _ in range(len(bands)):
        taken = fetch_and_increment(next_band)
        if taken >= len(bands):
            break
        band = bands[taken]
        across = band.level_width + 1 - layout.window_width
        for left in range(0, across, TILE_WIDTH):
            width = min(across - left, TILE_WIDTH)
            tile = LevelTile(
                band.level_width, band.level_height, band.step, left, band.top, width, band.height
            )
            integrate_tile(grey, tile, layout, rows, scratch.planes, scratch.low)
            count = _scan_tile(nodes, packing, layout, tile, scratch, depths)
            if length + count * LANES > len(hits):
                old, hits = hits, np.empty(2 * (length + count * LANES), HIT)
                for row in range(length):
                    hits[row] = old[row]
            for index in range(count):
                alive = _passed(scratch, index)
                while alive:
                    lane = lowest_bit(alive)
                    y, x = divmod((scratch.blocks[index] >> LANES) + lane, layout.pitch)
                    hit = hits[length]
                    hit.level, hit.y, hit.x = band.level, band.top + y, left + x * band.step
                    hit.last_sum = scratch.last_sums[index * LANES + lane]
                    alive &= alive - 1
                    length += 1
    return hits[:length]
