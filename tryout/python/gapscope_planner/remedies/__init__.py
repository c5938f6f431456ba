"""The table of remedies. Each function yields those that this program calls for."""

from ..program import Program
from . import (
    debugging,
    garbage,
    jax_donation,
    jax_jit,
    torch_compile,
    torch_gradients,
    torch_layout,
    torch_loaders,
    torch_optimizers,
    torch_settings,
)
from .remedy import Keeps, Remedy

# Those that are quick to try come first, in case the time runs out.
_FINDERS = (
    debugging.switches_off,
    garbage.freeze,
    torch_optimizers.fused_steps,
    torch_optimizers.sparse_gradients,
    torch_loaders.loader_options,
    torch_layout.channels_last,
    torch_gradients.frozen_weights,
    torch_gradients.no_grad,
    torch_settings.fewer_threads,
    torch_settings.unchecked_distributions,
    jax_jit.jitted,
    jax_donation.donated,
    torch_compile.compiled,
    torch_settings.lower_precision,
)


def remedies_for(program: Program) -> list[Remedy]:
    remedies: list[Remedy] = []
    for find in _FINDERS:
        failure = Remedy(find.__name__.replace("_", " "), Keeps.unknown)
        with failure.unless_refused():
            remedies += find(program)
        remedies.append(failure)
    return [remedy for remedy in remedies if remedy.edits or remedy.refusal]
