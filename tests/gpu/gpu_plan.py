"""The order of the checks. A GPU's minutes may run out, so the most valuable come first."""

from functools import partial

import gpu_checks
import gpu_library_checks
import gpu_saving_checks
import gpu_window_checks


def named(*checks):
    return {check.__name__: check for check in checks}


def for_each(check, cases):
    return {f"{check.__name__}-{case}": partial(check, case=case) for case in cases}


# These time nothing, and so share the GPU.
TOGETHER = {
    **for_each(gpu_window_checks.detaching_beside, gpu_window_checks.COMPANY),
    **for_each(gpu_library_checks.survives_a_window, gpu_library_checks.LIBRARIES),
    **named(
        gpu_checks.injection_into_jax,
        gpu_checks.injection_into_pytorch,
        gpu_checks.compiled_graphs_and_triton,
        gpu_checks.memory_against_pytorchs_own_count,
        gpu_checks.graphs_in_jax,
        gpu_checks.jaxs_own_profiler,
        gpu_checks.pytorchs_own_profiler,
        gpu_checks.endings_of_pytorch,
        gpu_checks.nested_driver_records,
        gpu_checks.sac_pixels,
        gpu_checks.sac_ensemble,
    ),
}
FIRST = {
    **named(gpu_window_checks.detaching_gives_the_speed_back, gpu_checks.known_causes_in_jax),
    **for_each(gpu_saving_checks.predicted_against_measured, gpu_saving_checks.PAIRS),
    **for_each(gpu_saving_checks.predicted_in_a_library, ("trainer", "generation")),
    **named(
        gpu_window_checks.a_window_in_a_minute_of_launches,
        gpu_checks.attach_to_a_loop_of_launches,
    ),
    **for_each(gpu_library_checks.a_window_explains_the_same, gpu_library_checks.LIBRARIES),
}
ONE_BY_ONE = FIRST | named(*(each for each in gpu_checks.CHECKS if each.__name__ not in TOGETHER))
