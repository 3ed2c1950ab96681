import pytest

from fireside import Engine, FiresideError, Message, Progress, Sampling
from fireside.values.narration import ProgressNarrator


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: Sampling(top_p=1.5), "Top-p must be a number from 0 to 1, not 1.5"),
        (lambda: Sampling(temperature=float("nan")), "Temperature must be"),
        (lambda: Sampling(temperature=None), "Temperature must be"),
        (lambda: Sampling(top_k=2.5), "Top-k must be a whole number"),
        (lambda: Sampling(max_tokens=-2), "Longest reply must be"),
        (lambda: Sampling(seed=2**32 - 1), "up to 4,294,967,294"),
        (lambda: Sampling(samplers="top_k;top_k"), "Order must be some of dry;"),
        (lambda: Sampling(logit_bias=["5"]), "as in 15043"),
        (lambda: Engine(cache_type="q1"), "one of auto, f16, bf16"),
        (lambda: Engine(lora=["a.gguf:99"]), "from -10 to 10"),
        (lambda: Engine(threads=True), "Threads must be"),
        (lambda: Message("robot", "hi"), "not 'robot'"),
        (lambda: Message("user", "é" * 10_000_001), "20 MB"),
    ],
)
def test_a_bad_value_is_refused_with_its_range(make, message):
    with pytest.raises(FiresideError, match=message):
        make()


def test_time_left_counts_only_what_was_done_since_the_start():
    narrator = ProgressNarrator(iter([0, 2]).__next__)
    assert (
        narrator.describe(Progress("download", 50_000_000, 90_000_000))
        == "Downloading · 50 MB of 90 MB"
    )
    assert narrator.describe(Progress("download", 60_000_000, 90_000_000)).endswith(
        "about 6 s left"
    )
