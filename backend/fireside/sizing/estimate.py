"""A rough figure for the memory of a model that is not downloaded, so the engine cannot say."""

from fireside.values.plan import Fit

_COMFORTABLE_SHARE = 0.9
_WORKING_BYTES = 90_000_000
_TYPICAL_KV_CACHE_SHARE = 0.25


def rough_need(weights: int) -> int:
    """Estimate the peak memory from the file's size alone."""
    return round(weights * (1 + _TYPICAL_KV_CACHE_SHARE)) + _WORKING_BYTES


def fit(need: int, free: int) -> Fit:
    """Say how an estimated need compares with the free memory."""
    return "fits" if need <= free * _COMFORTABLE_SHARE else "tight" if need <= free else "too large"
