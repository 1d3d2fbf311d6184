"""Makes sure that a feature has one shape in a whole dataset, since the description declares only one."""

from collections.abc import Iterable, Mapping

from clipshard.dataset.failures import Failure
from clipshard.errors import Reason, VideoError
from clipshard.steps.plan.clip import Clip


def shapes_of(clip: Clip) -> list[tuple[str, str]]:
    """Return the name and the declared type and shape of each of a clip's derived fields."""
    return [(field.name, field.type.form(field)) for part in clip.parts for field in part.fields]


def usual_shapes(counts: Iterable[tuple[tuple[str, str], int]]) -> dict[str, str]:
    """Return each field's commonest shape. The order of the counts does not decide a tie."""
    return dict(named_shape for named_shape, _ in sorted(counts, key=lambda counted: counted[::-1]))


def odd_shape(clip: Clip, usual: Mapping[str, str]) -> Failure | None:
    for name, shape in shapes_of(clip):
        if shape != usual[name]:
            detail = f"{name} is {shape}, and in most clips {usual[name]}."
            return clip.failure(VideoError(Reason.FEATURE_FAILED, detail))
    return None
