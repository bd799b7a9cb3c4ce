"""Measures the constants of the timing model on this machine's GPU.

    python -m tools.calibration OUT_FILE [PROGRAM ...]

Each .cu file in programs/ measures one topic, and needs only nvcc. A "_latency" is in SM cycles
along a dependent chain. A "_cycles" is how long one warp instruction occupies a saturated unit.
The sweeps behind the constants are printed, and not recorded.
"""
