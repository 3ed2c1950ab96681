"""The contest's results as a table and a chart."""

import math
from statistics import median
from typing import NamedTuple

Results = dict[str, dict[str, list[float]]]
"""By row, then by contestant."""
BASELINE = "baseline"
NAMES = ("Fireside", BASELINE, "llama-server", "best flags", "Ollama", "Llama class")


class Row(NamedTuple):
    title: str
    target: float
    rival: str = "llama-server"
    """With none, the fastest peer."""
    is_rate: bool = False


ROWS = {
    "typed, pause": Row("100 typed tokens, Enter after 0.5 s", 10),
    "typed, at once": Row("the same, Enter at once", 4),
    "reopened": Row("a chat reopened after a restart, 12 typed tokens", 30),
    "reopened, pasted": Row("the same, pasted and sent as it opens", 30),
    "cold": Row("a 2,000-token chat that was never read", 1),
    "overflow": Row("a typed message overflows the context", 100, "Ollama"),
    "record": Row("a typed question, five JSON fields", 2.5),
    "rewrite": Row("rewriting code or text", 2.2, is_rate=True),
    "rewrite, best": Row("the same, against its best flags", 1, "best flags", is_rate=True),
    "free, new": Row("free text, new chat", 1, "", is_rate=True),
    "free, deep": Row("free text at 2,000 tokens", 1, "", is_rate=True),
}
_TEXT = 'font-family="sans-serif" font-size="12" fill="#26211C"'
_COLORS = ("#B8480F", "#E2A476")


def ratio(row: Row, values: dict[str, list[float]]) -> float:
    medians = {name: median(each) for name, each in values.items() if each and name != BASELINE}
    ours = medians.pop("Fireside")
    theirs = medians[row.rival] if row.rival else max(medians.values())
    return ours / theirs if row.is_rate else theirs / ours


def table(results: Results) -> str:
    lines = [["", *NAMES, "Ratio", "Target"], ["---"] * (len(NAMES) + 3)]
    for key, row in ROWS.items():
        if (values := results.get(key)) and values.get("Fireside"):
            cells = (_cell(values.get(name), row.is_rate) for name in NAMES)
            title = f"{row.title}, {'tokens/s' if row.is_rate else 's'}"
            lines.append([title, *cells, f"**{_rounded(ratio(row, values))}**", f"{row.target:g}"])
    if lengths := results.get("record, length"):
        lines.append(
            ["those JSON replies, tokens", *(_cell(lengths[it], True) for it in NAMES), "", ""]
        )
    for key, title in (
        ("memory", "peak memory, MB"),
        ("memory, overflow", "with the overflow, MB"),
    ):
        if (peaks := results.get(key)) and "memory" in results:
            more = peaks["Fireside"][0] - results["memory"]["llama-server"][0]
            cells = (f"{peaks[name][0]:,.0f}" if name in peaks else "" for name in NAMES)
            lines.append([title, *cells, f"**{more:+,.0f}**", "+200"])
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def chart(by_model: dict[str, Results]) -> str:
    """Return an SVG of each ratio on a logarithmic scale, with a tick at its target."""

    def x(value: float) -> int:
        return round(350 + 112 * math.log10(value))

    bottom = 44 + 40 * len(ROWS)
    shapes = [f'<rect width="760" height="{bottom + 44}" rx="10" fill="#FBF9F6"/>']
    for step in (1, 3, 10, 30, 100, 300, 1000):
        shapes.append(f'<path d="M{x(step)} 40V{bottom}" stroke="#E4DDD3"/>')
        shapes.append(f'<text x="{x(step)}" y="{bottom + 16}" text-anchor="middle">{step}×</text>')
    for place, (model, results) in enumerate(by_model.items()):
        color = _COLORS[place % len(_COLORS)]
        shapes.append(
            f'<rect x="{20 + 200 * place}" y="14" width="11" height="11" fill="{color}"/>'
        )
        shapes.append(f'<text x="{36 + 200 * place}" y="24">{model}</text>')
        for number, (key, row) in enumerate(ROWS.items()):
            if key in results:
                value, top = ratio(row, results[key]), 48 + 40 * number + 15 * place
                left, right = sorted((x(1), x(value)))
                shapes.append(
                    f'<rect x="{left}" y="{top}" '
                    f'width="{max(2, right - left)}" height="13" fill="{color}"/>'
                )
                after = max(right, x(row.target)) + 7
                shapes.append(f'<text x="{after}" y="{top + 11}">{_rounded(value)}</text>')
    for number, row in enumerate(ROWS.values()):
        top = 45 + 40 * number
        shapes.append(f'<text x="20" y="{top + 21}" font-size="13">{row.title}</text>')
        shapes.append(f'<path d="M{x(row.target)} {top}v34" stroke="#26211C" stroke-width="2"/>')
    legend = (
        "Times better than llama-server (overflow: Ollama; free text: the fastest peer). "
        "Black marks the target."
    )
    shapes.append(f'<text x="20" y="{bottom + 35}" fill="#6F655B">{legend}</text>')
    size = f'width="760" height="{bottom + 44}"'
    head = f'<svg xmlns="http://www.w3.org/2000/svg" {size} {_TEXT}>'
    return "\n".join([head, *shapes, "</svg>\n"])


def _cell(values: list[float] | None, is_rate: bool) -> str:
    if not values:
        return ""
    digits = 0 if is_rate else 3 if median(values) < 0.1 else 2 if median(values) < 10 else 1
    low, middle, high = (
        f"{each:.{digits}f}" for each in (min(values), median(values), max(values))
    )
    return f"{middle} ({low}–{high})" if len(values) > 1 else middle


def _rounded(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"
