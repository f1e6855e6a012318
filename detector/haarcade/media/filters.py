"""A chain of FFmpeg's video filters.

PyAV's own converter would be shorter, but in version 15 it ignores the colour matrix.
"""

import gc
from collections.abc import Iterator
from itertools import count
from typing import cast

import av
from av.filter import Graph

_chains_made = count(1)


class FilterChain:
    """Takes frames like `template` through filters, each written as "name=arguments"."""

    def __init__(self, template: av.VideoFrame, filters: list[str], threads: int) -> None:
        # A graph is a reference cycle with threads and frames, whose weight Python cannot see.
        if next(_chains_made) % 16 == 0:
            gc.collect()
        self._graph = Graph()
        if hasattr(self._graph, "threads"):
            self._graph.threads = threads
        source = (
            f"buffer=video_size={template.width}x{template.height}:pix_fmt={template.format.name}"
            f":colorspace={template.colorspace}:range={template.color_range}:time_base=1/1000"
        )
        parts = (text.partition("=") for text in (source, *filters, "buffersink"))
        nodes = [self._graph.add(name, arguments or None) for name, _, arguments in parts]
        self._graph.link_nodes(*nodes).configure()

    def run(self, frame: av.VideoFrame | None) -> Iterator[av.VideoFrame]:
        """Add a frame, or None at the end, and yield those that are ready."""
        self._graph.push(frame)
        while True:
            try:
                yield cast(av.VideoFrame, self._graph.pull())
            except (av.BlockingIOError, av.EOFError):
                return
