from sdops import InternalError, SdopsError
from sdops.compiler.size_code import size_function
from sdops.core.sizes import SizeScope


def symbols(*hints):
    """Returns a new scope, and a symbol in it for each hint."""
    scope = SizeScope()
    return scope, *map(scope.symbol, hints)


def values_at(scope, sizes, numbers):
    """Returns the sizes' values for these numbers as symbols, or None if a guard fails."""
    return size_function(scope, sizes)(numbers)


def draw(rng, count, high=9):
    """Returns numbers that symbols may stand for."""
    return [rng.randint(2, high) for _ in range(count)]


def outcome(run, *arguments, **options):
    """Returns a run's results, or the error that it raises for invalid feeds."""
    try:
        return run(*arguments, **options)
    except InternalError:
        raise
    except SdopsError as error:
        return error


def bits(results):
    if isinstance(results, SdopsError):
        return type(results), str(results)
    return {name: (x.dtype, x.shape, x.tobytes()) for name, x in results.items()}
