"""What both platforms know of the samplers that transform uniforms without rejection."""

from collections.abc import Callable
from typing import Any, TypeAlias

from sdops.core.arrays import Array
from sdops.helpers.common.random import StreamId
from sdops.registry.catalog import helper

# A parameter's array, or the number that stands in for an input that was left out.
Parameter: TypeAlias = Array | float
# `draw(out, stream id, seed, offset, *parameters)` fills `out` from the distribution that has
# that stream, and raises BadValueFound if a parameter is invalid.
Draw: TypeAlias = Callable[..., None]

_LOCATION_AND_SCALE_OPS = {
    "random_lognormal": StreamId.LOGNORMAL,
    "random_laplace": StreamId.LAPLACE,
    "random_gumbel": StreamId.GUMBEL,
    "random_logistic": StreamId.LOGISTIC,
}
_OTHER_OPS = {
    "random_weibull": StreamId.WEIBULL,
    "random_student_t": StreamId.STUDENT_T,
    "random_geometric": StreamId.GEOMETRIC,
    "random_integers": StreamId.INTEGERS,
}


def or_default(parameter: Array | None, default: float) -> Parameter:
    """Returns an optional input, or `default` if it was left out."""
    return default if parameter is None else parameter


def register_helpers(platform: str, draw: Draw) -> None:
    """Registers a platform's helper for each op of the family `distributions`."""

    def register(name: str, stream_id: StreamId, has_defaults: bool) -> None:
        def sample(shape: Array, *given: Any, seed: int, offset: int, out: Array, **_: Any) -> None:
            if has_defaults:
                given = or_default(given[0], 0.0), or_default(given[1], 1.0)
            draw(out, stream_id, seed, offset, *given)

        helper(name, platform, screens=True)(sample)

    for name, stream_id in (_LOCATION_AND_SCALE_OPS | _OTHER_OPS).items():
        register(name, stream_id, name in _LOCATION_AND_SCALE_OPS)
