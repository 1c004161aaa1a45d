"""The speed that each workload would have if it did nothing but its networks' dense arithmetic."""

import logging
import statistics
import tempfile
import timeit

import torch
from bench_timing import Timing, median_speed, print_header, print_row
from bench_workloads import WORKLOADS, Workload
from torch.utils.flop_counter import FlopCounterMode

import rlrun
from rlrun.kernels import StepCompiler
from rlrun.system.cores import available_cores

SIDE = 1056  # of the product that finds the processor's speed: whole tiles, and long enough to hide the call


def operations_a_second() -> float:
    """The best that all cores reach on a large float32 product, by rlrun's routine or by PyTorch's."""
    torch.set_num_threads(available_cores())
    a, b = torch.randn(2, SIDE, SIDE)
    products = StepCompiler(available_cores(), print)(lambda: a @ b, "product"), lambda: a @ b
    return 2 * SIDE**3 / min(min(timeit.repeat(product, number=5, repeat=20)) / 5 for product in products)


def operations_a_step(workload: Workload) -> float:
    """PyTorch's count for the products and convolutions of the plain path, from two runs that differ in length."""
    cycle = workload.steps_per_cycle
    first = (workload.warm_up_steps // cycle + 2) * cycle
    counts = []
    for steps in (first, first + cycle):
        overrides = f"preset=plain {workload.overrides} steps={steps} fast=false eval.episodes=0 tracking.uri=none"
        with tempfile.TemporaryDirectory() as folder, FlopCounterMode(display=False) as counter:
            rlrun.train([*overrides.split(), f"run_dir={folder}/run"], quiet=True)
        counts.append(counter.get_total_flops())
    return (counts[1] - counts[0]) / cycle


def print_limits(timings: dict[str, list[Timing]]) -> None:
    logging.disable(logging.WARNING)  # The counted runs are so short that rlrun warns of them.
    peak = operations_a_second()
    print(f"\nThe cores reach {peak / 1e9:.0f} GFLOP/s.")
    print_header("workload", "MFLOP a step", "limit, steps/s", "rlrun steps/s", "share of the limit")
    for name, measured in timings.items():
        operations = operations_a_step(WORKLOADS[name])
        share = statistics.median(timing.speed for timing in measured) * operations / peak
        print_row(name, f"{operations / 1e6:.3g}", f"{peak / operations:,.0f}", median_speed(measured), f"{share:.0%}")
