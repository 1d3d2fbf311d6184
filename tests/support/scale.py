"""Makes a small build behave as a large one does."""

import sys

from clipshard import flow
from clipshard.manifest import blocks
from clipshard.pipeline import graph
from clipshard.steps.plan import checking


def in_small_pieces(monkeypatch, rows=2, block_bytes=64):
    """Give the list many blocks, the rows many groups, and the index many parts."""
    for name, module in list(sys.modules.items()):
        if name.startswith("clipshard") and "GROUP_ROWS" in vars(module):
            monkeypatch.setattr(module, "GROUP_ROWS", rows)
    monkeypatch.setattr(flow, "_FAN_IN", 2)
    monkeypatch.setattr(blocks, "BLOCK_BYTES", block_bytes)


def as_on_a_cluster(monkeypatch):
    """Run a cluster's graph on the local runner, behind a launcher that reads the list's first block alone."""
    check_job = checking.check_job
    monkeypatch.setattr(checking, "LAUNCHERS_BYTES", 0)
    monkeypatch.setattr(checking, "check_job", lambda settings, run_id, *_: check_job(settings, run_id, False))
    monkeypatch.setattr(graph, "build_here", lambda job, pipeline, run: (graph.add_build(pipeline, job), run(pipeline)))
