"""What a finished build says."""

from typing import TYPE_CHECKING

from clipshard.dataset.paths import SplitPaths
from clipshard.errors import Reason
from clipshard.text import byte_size, counted

if TYPE_CHECKING:
    from clipshard.dataset.description import Description


def summary(description: "Description", output_path: str, seconds: float) -> str:
    paths, run = SplitPaths(output_path, description.split), description.last_run
    lines = [
        f"Published {description.split}: {counted(description.num_examples, 'record')} in "
        f"{counted(len(description.shards), 'shard')}, {byte_size(description.size)}, in {seconds:.1f} s.",
        f"  clips     {run.decoded:,} decoded, {run.reused:,} reused",
    ]
    for name, count in run.computed.items():
        lines.append(
            f"  feature   {name}, computed for {counted(count, 'clip')}" if count else f"  feature   {name}, reused"
        )
    if run.removed:
        lines.append(f"  removed   {counted(run.removed, 'record')} of the split as it was")
    for rule, count in sorted(description.dropped.items(), key=lambda item: -item[1]):
        lines.append(f"  dropped   {count:,} by {rule}")
    if description.labels:
        lines.append(f"  labels    {counted(description.num_classes, 'class')}")
    if description.num_clamped:
        lines.append(f"  clamped   {counted(description.num_clamped, 'clip')} asked for more than the video has")
    if description.num_silent:
        lines.append(f"  silent    {counted(description.num_silent, 'clip')} had no sound, and got silence")
    for reason, count in sorted(description.failures.items(), key=lambda item: -item[1]):
        lines.append(f"  failed    {count:,} {reason}. {Reason(reason).words}")
    lines.append(f"  shards    {paths.shard_pattern(len(description.shards))}")
    lines.append(f"  details   {paths.description}")
    lines.append(f"  version   {description.version}")
    if description.num_failed:
        lines.append(f"  failures  {paths.failures}")
    if description.num_dropped:
        lines.append(f"  dropped   {paths.dropped}")
    return "\n".join(lines)
