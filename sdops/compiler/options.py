"""The settings that a plan is compiled with."""

from dataclasses import dataclass

from sdops.compiler.backend import Backend


@dataclass(frozen=True)
class Options:
    """The names of the enabled passes, and the platform's backend if it has one."""

    passes: frozenset[str]
    backend: Backend | None
    # True for a graph that an op calls, such as a loop's body.
    is_nested: bool = False

    @property
    def compiler(self) -> Backend | None:
        """The backend, if operations may be compiled into programs."""
        return self.backend if "compile" in self.passes else None

    def enables(self, name: str) -> bool:
        """True if the pass of this name is enabled, and helps on this platform."""
        if name in ("find_integer_products", "pack_narrow_weights") and not (
            self.backend and self.backend.prefers_integer_products
        ):
            return False
        return name in self.passes

    @property
    def widens(self) -> bool:
        """True if 16-bit float intermediates are held in float32."""
        is_offered = self.backend is not None and self.backend.widens_16_bit_floats
        return is_offered and "widen_16_bit_floats" in self.passes
