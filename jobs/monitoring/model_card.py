"""The model card, for a person: Markdown that also reads well on a terminal."""

import calendar
import json
import re
from collections.abc import Mapping, Sequence
from typing import Any

CARD_FILE = "card.md"
SKIPPED_FOR_CONTACT = "a campaign contacted them"
MODELS = {
    "blend": "Blend",
    "coattention": "CoAttention",
    "focal": "Focal LightGBM",
    "logistic": "Logistic baseline",
}
_PARTS = {"value": "Value at stake", "uplift": "The effect of a contact"}
_SHOWN_ELSEWHERE = {
    "data",
    "rows",
    "churners",
    "columns",
    "left_out",
    "validation",
    "metrics",
    "importance",
    "curves",
    "features",
    "labels",
    "unhelpful",
    "season",
    "rule",
    *_PARTS,
}


def card_markdown(card: Mapping[str, Any]) -> str:
    data, metrics = card["data"], card["metrics"]
    span = f", dated {data['first_date']} to {data['last_date']}" if data["first_date"] else ""
    horizon = f" within {data['horizon_days']} days" if data["horizon_days"] else ""
    meaning = data.get("meaning") or data["label"] + horizon
    left_out = card["left_out"] | dict.fromkeys(data["excluded"], "it is named in data.exclude")
    figures = [[name, *(interval(metrics[model][name]) for model in MODELS)] for name in metrics["blend"]]
    importance = sorted(card["importance"].items(), key=lambda item: -item[1])
    meanings = {name: _text(feature["description"]) for name, feature in card.get("features", {}).items()}
    used = [
        [_text(name), f"{share:.1%}", meanings.get(name, "")][: 2 + bool(meanings)]
        for name, share in importance
    ]
    left_out |= dict.fromkeys(card.get("unhelpful", ()), "it did not help")
    settings = {name: value for name, value in card.items() if name not in _SHOWN_ELSEWHERE}
    ageing = ", ".join(map(_text, data.get("ageing", ())))
    lines = [
        f"# Model card: {_text(data['project'])}",
        "\n## Data\n",
        f"Churn means: {_text(meaning)}. Trained as of {data['as_of']} on {card['rows']:,} rows{span}, "
        f"with {card['churners']:,} churners.",
        *(
            f"- {count:,} rows were skipped because {_text(reason)}."
            for reason, count in data["skipped"].items()
        ),
        *(f"- {note}" for note in campaign_notes(data)),
        *(["\n## Time of year\n", *_season(card.get("season"))] if data["first_date"] else []),
        "\n## Held-out figures\n",
        f"{card['validation']} Intervals are 95%.\n",
        _table(["Metric", *MODELS.values()], figures),
        *([f"\n{_text(describe_rule(card['rule']))}"] if card.get("rule") else []),
        *(
            f"\n## {title}\n\n{_text(card[part]['summary'])}"
            for part, title in _PARTS.items()
            if part in card
        ),
        *(_qini_curve(card["uplift"]) if "curve" in card.get("uplift", ()) else []),
        "\n## Columns used\n",
        _table(["Column", "Importance", "Meaning"][: 2 + bool(meanings)], used),
        *([f"\nThese grow or shrink with time alone, which is not drift: {ageing}."] if ageing else []),
        "\n## Columns left out\n",
        "\n".join(f"- {_text(name)}: {reason}." for name, reason in left_out.items()) or "None.",
        "\n## Settings\n",
        *(f"    {line}" for line in json.dumps(settings, indent=2).splitlines()),
    ]
    return "\n".join(lines) + "\n"


def describe_rule(rule: Mapping[str, Any]) -> str:
    auc = interval(rule["metrics"]["auc"])
    return f"The best one-column rule has AUC {auc}: {rule['column']}, {rule['order']}."


def campaign_notes(data: Mapping[str, Any]) -> list[str]:
    """How training allowed for contacts."""
    odds_ratio, notes = data.get("contact_odds_ratio"), []
    if data["reweighted"] and (SKIPPED_FOR_CONTACT in data["skipped"] or not odds_ratio):
        notes.append("Control customers were reweighted to stand for those contacted.")
    if data.get("contacted"):
        handling = (
            f"They were reweighted to {odds_ratio:.2f} times their odds of churn, which is what the untreated "
            "customers suggest for them. That is an estimate: retention.control_share measures it."
            if odds_ratio
            else "Measured outcomes show no effect of a contact so far, so they were used as they are."
        )
        notes.append(
            f"{data['contacted']:,} rows are of customers contacted with no control group. {handling}"
        )
    return notes


def _qini_curve(uplift: Mapping[str, Any]) -> list[str]:
    def kept(value: float, low: float, high: float) -> str:
        return f"{1000 * value:.2f} ({1000 * low:.2f} to {1000 * high:.2f})"

    points = zip(
        *(uplift["curve"][name][2::2] for name in ("share", "uplift", "low", "high", "risk")), strict=True
    )
    average = uplift["average_effect"]["value"]
    rows = [
        [f"{share:.0%}", kept(*by_effect), f"{1000 * by_risk:.2f}", f"{1000 * share * average:.2f}"]
        for share, *by_effect, by_risk in points
    ]
    return [
        "\nThe Qini curve: of 1,000 customers, how many are kept by contacting a share of them.\n",
        _table(["Contacted", "By effect", "By risk", "At random"], rows),
        f"\nQini, the area above a random list's curve, is {kept(**uplift['qini'])} by effect and "
        f"{kept(**uplift['risk_qini'])} by risk.",
    ]


def _season(season: Mapping[str, Any] | None) -> list[str]:
    if not season:
        return [
            "No season is allowed for. That needs a year of dates, with a churn rate that rises and falls."
        ]
    notes = ["Churn follows the time of year, so every customer's odds are multiplied by a smooth curve."]
    if not season["seen_twice"]:
        notes.append(
            "The history is under two years long, so a one-off event may have been taken for a season."
        )
    if not season["in_figures"]:
        notes.append("The held-out figures are without it: the rows before the held-out ones do not show it.")
    odds = [f"{value:.2f}" for value in season["odds_by_month"]]
    return [" ".join(notes) + "\n", _table(calendar.month_abbr[1:], [odds])]


def interval(figure: Mapping[str, float]) -> str:
    return f"{figure['value']:.3f} ({figure['low']:.3f} to {figure['high']:.3f})"


def _text(name: str) -> str:
    return re.sub(r"[\\`*\[\]<>|]", r"\\\g<0>", " ".join(name.split()))


def _table(headers: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(headers, *rows, strict=True)]
    lines = [headers, ["-" * width for width in widths], *rows]
    return "\n".join("| " + " | ".join(map(str.ljust, line, widths)) + " |" for line in lines)
