"""Makes sure that a feature has one shape in a whole dataset, since the description declares only one."""

from collections.abc import Iterable, Mapping

from clipshard.dataset.failures import Failure
from clipshard.errors import Reason, VideoError
from clipshard.steps.plan.clip import Clip


def shapes_of(clip: Clip) -> list[tuple[str, str]]:
    """Return the name and the declared shape of each of a clip's derived fields."""
    fields = (field for part in clip.parts for field in part.fields)
    return [(each.name, f"[{', '.join(str(side).replace('None', 'any') for side in each.shape)}]") for each in fields]


def usual_shapes(counts: Iterable[tuple[tuple[str, str], int]]) -> dict[str, str]:
    """Return each field's commonest shape. The order of the counts does not decide a tie."""
    return dict(named_shape for named_shape, _ in sorted(counts, key=lambda counted: counted[::-1]))


def odd_shape(clip: Clip, usual: Mapping[str, str]) -> Failure | None:
    for name, shape in shapes_of(clip):
        if shape != usual[name]:
            detail = f"{name} has the shape {shape}, and in most clips {usual[name]}."
            return clip.failure(VideoError(Reason.FEATURE_FAILED, detail))
    return None
