"""Runs a recorded step as a CUDA graph, which launches all of its kernels in one call.

What is captured is the list of operators that `recorder` has noted, not the step's Python. So that runs once, under
the same guards as on the CPU, and neither autograd nor a constant's copy to the GPU takes part in a capture.
"""
