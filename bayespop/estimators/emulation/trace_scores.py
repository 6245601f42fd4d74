"""How close predicted traces come to the true ones."""

import numpy as np


def trace_scores(time: np.ndarray, true: np.ndarray, predicted: np.ndarray) -> dict[str, float]:
    """R2 and RMSE over all samples, and the mean differences in peak and in area.

    R2 is taken about the mean true trace. About the mean of all samples, the shape that every
    beat shares would give almost 1 to any prediction.
    """
    error = predicted - true
    mean_square, variance = float(np.mean(error**2)), float(true.var(axis=0).mean())
    return {
        "r2": 1 - mean_square / variance if variance else np.nan,
        "rmse": mean_square**0.5,
        "peak_difference": float(np.abs(predicted.max(axis=1) - true.max(axis=1)).mean()),
        "area_difference": float(np.abs(np.trapezoid(error, time, axis=1)).mean()),
    }


def phases(traces: np.ndarray) -> dict[str, np.ndarray]:
    """Which samples (cell, sample) of single beats belong to each phase.

    The upstroke runs from a tenth of the beat's height to its peak, the plateau from there to half
    repolarisation, and repolarisation from there to nine tenths.
    """
    start, peak = traces[:, :1], traces.max(axis=1, keepdims=True)
    height = (traces - start) / (peak - start)

    def since(reached: np.ndarray) -> np.ndarray:
        return np.logical_or.accumulate(reached, axis=1)

    risen = since(height > 0.1)
    falling = np.arange(traces.shape[1]) > traces.argmax(axis=1)[:, None]
    half, done = since(falling & (height < 0.5)), since(falling & (height < 0.1))
    return {
        "upstroke": risen & ~falling,
        "plateau": falling & ~half,
        "repolarisation": half & ~done,
        "rest": ~risen | done,
    }
