"""The order of the checks. A GPU's minutes may run out, so what has never met one comes first."""

import gpu_checks
import gpu_saving_checks
import gpu_window_checks

FIRST = [
    gpu_window_checks.detaching_gives_the_speed_back,
    gpu_window_checks.detaching_beside_graphs_threads_and_forks,
    gpu_checks.injection_into_jax,
    gpu_checks.known_causes_in_jax,
    gpu_checks.compiled_graphs_and_triton,
    gpu_saving_checks.predicted_against_measured_savings,
    gpu_window_checks.a_window_in_a_minute_of_launches,
    gpu_checks.memory_against_pytorchs_own_count,
    gpu_checks.attach_to_a_loop_of_launches,
    gpu_checks.known_causes_in_pytorch,
]
CHECKS = FIRST + [check for check in gpu_checks.CHECKS if check not in FIRST]
