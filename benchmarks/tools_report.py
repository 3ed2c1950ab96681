"""The tables for the cases that every contestant has answered."""

import statistics
from collections import Counter
from collections.abc import Iterator, Sequence

from tools_cases import CALLING_SETS, IRRELEVANCE, Case
from tools_replies import Streamed
from tools_score import FAULTS, fault, is_right

OURS = "Fireside"
Replies = dict[str, dict[str, Streamed]]
"""By contestant, and then by case."""


def report(cases: Sequence[Case], replies: Replies) -> Iterator[str]:
    cases = [each for each in cases if all(each.id in own for own in replies.values())]
    yield _row("Measure", *replies)
    yield _row(*["---"] * (len(replies) + 1))
    groups: dict[str, tuple[str, ...]] = {f"`{each}`": (each,) for each in CALLING_SETS}
    groups |= {"right calls, those three": CALLING_SETS, f"`{IRRELEVANCE}`": (IRRELEVANCE,)}
    for title, sets in groups.items():
        if chosen := [each for each in cases if each.set in sets]:
            marks = {
                name: [is_right(each, own[each.id]) for each in chosen]
                for name, own in replies.items()
            }
            yield _row(f"{title} ({len(chosen)})", *(_score(name, marks) for name in marks))
    counts = [_counts(cases, own) for own in replies.values()]
    for title in ("finished calls", *FAULTS, "cut calls", "errors from the server"):
        yield _row(title, *(str(each[title]) for each in counts))
    yield "\nIn brackets: Fireside's lead in points, with its paired 95% confidence interval."


def _score(name: str, marks: dict[str, list[bool]]) -> str:
    score = f"{statistics.fmean(marks[name]):.1%}"
    if name == OURS or len(marks.get(OURS, ())) < 2:
        return score
    leads = [100 * (ours - theirs) for ours, theirs in zip(marks[OURS], marks[name], strict=True)]
    lead, error = statistics.fmean(leads), 1.96 * statistics.stdev(leads) / len(leads) ** 0.5
    return f"{score} ({lead:+.1f}, {lead - error:+.1f} to {lead + error:+.1f})"


def _counts(cases: Sequence[Case], replies: dict[str, Streamed]) -> Counter[str]:
    counts: Counter[str] = Counter()
    for case in cases:
        calls, is_cut = replies[case.id].read()
        counts.update(fault(case, each) for each in calls)
        counts["finished calls"] += len(calls)
        counts["cut calls"] += is_cut
        counts["errors from the server"] += bool(replies[case.id].error)
    return counts


def _row(*cells: str) -> str:
    return f"| {' | '.join(cells)} |"
