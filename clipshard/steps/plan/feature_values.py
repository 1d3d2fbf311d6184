"""Runs one feature on one clip, checks what it gives, and serializes that as a part of a record."""

from collections.abc import Iterable

from clipshard.errors import ClipshardError, DatasetError, Reason, UsageError, VideoError
from clipshard.features.base import ClipView, Value, type_of
from clipshard.records.facts import ClipFacts
from clipshard.records.fields import Field, field_types
from clipshard.records.protos import SequenceExample, parse_example
from clipshard.steps.decoder_pool.process import FunctionStopped
from clipshard.steps.plan.blobs import HeldBlob
from clipshard.steps.plan.clip import Clip, Part
from clipshard.steps.plan.feature_plan import PlannedFeature


def compute_part(planned: PlannedFeature, clip: Clip, view: ClipView) -> Part:
    """Raise VideoError if the feature fails, or gives what can't be stored."""
    try:
        return serialized(planned, clip, planned.batcher.values(view), view.facts)
    except FunctionStopped as error:
        raise VideoError(Reason.FEATURE_FAILED, f"{planned.name}: {error}") from None
    except ClipshardError as error:
        if type(error) is DatasetError:  # The bytes are as they were stored, so a copied packet was bad from the start.
            raise VideoError(Reason.DAMAGED, str(error)) from None
        raise
    except Exception as error:  # noqa: BLE001 - a model may raise anything
        raise planned.feature.raised(error) from None


def serialized(planned: PlannedFeature, clip: Clip, values: Iterable[Value], facts: ClipFacts) -> Part:
    example, fields, scores, notes = SequenceExample(), [], {}, []
    for value in values:
        field = _field(planned, value)
        try:
            data = field.type.checked(field, value.data, facts)
            fields.append(field := field.type.declared(field, data))
            field.type.store(example, field, data, facts)
        except ValueError as error:
            raise VideoError(Reason.FEATURE_FAILED, f"{field.name} {error}.") from None
        notes += [*value.notes, *field.type.notes(data)]
        if field.is_score:
            scores[field.name] = float(data)
    blob = HeldBlob(example.SerializeToString())
    _check_loading(blob.data, fields)
    return Part(planned.name, planned.fingerprint(clip), tuple(fields), scores, blob, notes=tuple(map(str, notes)))


def _check_loading(part: bytes, fields: list[Field]) -> None:
    """Read the small values back, so that a type whose `store`, `load` and `spec` disagree publishes nothing."""
    for field in (each for each in fields if each.runs_by == "clip"):
        for fault in field.type.faults(field, field.type.load(parse_example(part, field.name), field)):
            raise VideoError(Reason.FEATURE_FAILED, f"the record {fault}.")


def _field(planned: PlannedFeature, value: Value) -> Field:
    name, kind = value.name or planned.name, planned.codec or value.type or type_of(value.data) or "floats"
    if kind not in field_types():
        raise UsageError(f"The feature {planned.name} names the type {kind!r}; there are {', '.join(field_types())}.")
    key = planned.feature.key or field_types()[kind].usual_key(name, value.runs_by)
    return Field(name, key, planned.feature.dtype, value.shape, value.runs_by, value.rate, planned.name, kind)
