"""What the commands print when they end."""

import json
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

from ..console import say, show_table

if TYPE_CHECKING:
    from ..monitoring.status import Health
    from ..project import Project
    from ..retrain import Retrained
    from ..score import ScoredNight
    from ..store.records import Flag, Score


def show_rejected(rejected: Mapping[str, int]) -> None:
    for reason, count in rejected.items():
        say(f"  {count:,} rejected, and listed in churn_rejected: {reason}")


def show_night(night: "ScoredNight") -> None:
    say(
        f"Published {night.date}: {night.rows_scored:,} of {night.rows_read:,} rows scored by model "
        f"{night.model_version}, {night.statuses.get('flagged', 0):,} flagged (run {night.run_id})."
    )
    say(f"  Churn means: {night.churn_means}.")
    if others := [
        f"{count:,} {status}" for status, count in sorted(night.statuses.items()) if status != "flagged"
    ]:
        say(f"  Not flagged: {', '.join(others)}.")
    if night.by_effect:
        say("  The list is ranked by the effect of a contact.")
    if night.statuses.get("untested"):
        say(
            "  The untested are unlike anyone in the experiment. retention.explore_share lists a few of them."
        )
    show_rejected(night.rejected)
    if night.drifted:
        say(f"  Drift since training: {', '.join(night.drifted)}.")
    if night.trained_on:
        how = (
            "Fold models that left them out scored them."
            if night.out_of_fold
            else "Retrain it, to score them without their own labels."
        )
        say(f"  The model may have seen the labels of {night.trained_on:,} of these rows. {how}")
    if night.withdrawn:
        say(
            f"  {night.withdrawn:,} customers of this date's earlier list are no longer on it. They may have been "
            "contacted, so they keep their cooldown and their place in the campaign."
        )


def show_effect(project: "Project") -> None:
    from ..store.records import Effect

    if effect := project.store.first(Effect, order_by="-last_date"):
        middle, low, high = (
            f"{100 * one:z.1f}" for one in (effect.effect, effect.effect_low, effect.effect_high)
        )
        say(
            f"The campaign up to {effect.last_date}: {effect.flagged_churn_rate:.1%} of {effect.flagged:,} "
            f"flagged customers churned, and {effect.control_churn_rate:.1%} of {effect.control:,} controls. "
            f"Its effect is {middle} points less churn (95% interval: {low} to {high})."
        )


def show_list(project: "Project", count: int = 10) -> None:
    from ..store.records import Flag

    night = project.store.nights.latest()
    tonight = {"score_date": night and night.score_date, "retention_flag": True}
    if rows := project.store.find(Flag, order_by="priority", limit=count, **tonight):
        say(f"\nThe first customers on the list of {rows[0].score_date}:")
        show_table(
            ["Customer", "Risk", "Why"],
            [(row.customer_id, f"{row.churn_probability:.1%}", _reasons(row)) for row in rows],
        )


def show_customer(nights: Sequence[tuple["Score", "Flag | None"]], meaning: str) -> None:
    say(f"Churn means: {meaning}.")
    has_value = any(score.customer_value is not None for score, _ in nights)
    rows = (
        (
            score.score_date,
            f"{score.churn_probability:.1%}",
            f"{score.risk_percentile:.1f}",
            score.risk_tier,
            *([_amount(score.customer_value)] if has_value else []),
            score.model_version,
            *((flag.status, _reasons(flag)) if flag else ("not flagged", "")),
        )
        for score, flag in nights
    )
    show_table(["Date", "Risk", "Percentile", "Tier", *["Value"] * has_value, "Model", "Status", "Why"], rows)


def _amount(value: float | None) -> str:
    return "" if value is None else f"{value:,.2f}"


def _reasons(flag: "Flag") -> str:
    if flag.exploring is None:  # a night from before there were reasons in words
        return "; ".join(filter(None, (flag.reason_1, flag.reason_2, flag.reason_3)))
    return "; ".join(filter(None, (flag.why_1, flag.why_2, flag.why_3)))


def show_retrained(retrained: "Retrained") -> None:
    from ..monitoring.model_card import MODELS, campaign_notes, describe_rule, interval

    card = retrained.card
    say(f"Trained version {retrained.version} on {card['rows']:,} rows and {len(card['columns'])} columns.")
    say(f"  Churn means: {card['data']['meaning']}.")
    for reason, count in card["data"]["skipped"].items():
        say(f"  Skipped {count:,} rows because {reason}.")
    for note in campaign_notes(card["data"]):
        say(f"  {note}")
    for name, reason in card["left_out"].items():
        say(f"  Left out {name}: {reason}.")
    if unhelpful := card.get("unhelpful"):
        say(
            f"  Dropped {len(unhelpful):,} generated features that did not help. `churn models card` lists them."
        )
    if card["left_out"]:
        example = json.dumps(list(card["left_out"])[:1])
        say(f"  To let a column back in, name it under [data]: keep = {example}")
    say(f"\n{card['validation']}")
    shown = {"pr_auc": "PR-AUC", "brier": "Brier", "top_decile_lift": "Top-decile lift"}
    show_table(
        ["Model", "AUC (95% interval)", *shown.values()],
        [
            (
                title,
                interval(card["metrics"][model]["auc"]),
                *(card["metrics"][model][name]["value"] for name in shown),
            )
            for model, title in MODELS.items()
        ],
    )
    if rule := card.get("rule"):
        say(describe_rule(rule))
    for part in ("value", "uplift"):
        if part in card:
            say(card[part]["summary"])
    outcome = {
        "champion": "is now the champion",
        "challenger": f"was not promoted, and waits: `churn models promote {retrained.version}` makes it the champion",
        "rejected": "was not promoted",
    }
    say(f"Version {retrained.version} {outcome[retrained.status]}. {retrained.verdict}")
    say(f"Its files and model card are in {retrained.folder}")


def show_health(health: "Health") -> None:
    if health.latest_date:
        freshness = "stale" if health.stale else "fresh"
        say(
            f"Scores: {freshness}. {health.latest_date}, {health.customers:,} customers, {health.flagged:,} flagged."
        )
    if health.champion:
        say(f"Champion: version {health.champion}. Churn means: {health.churn_means}.")
    for job, run in health.last_runs.items():
        say(
            f"Last {job}: {run['status']}, started {run['started_at']:%Y-%m-%d %H:%M} UTC (run {run['run_id']})."
        )
    for problem in health.problems:
        say(f"Problem: {problem}")
    for reason in health.retrain_reasons:
        say(f"Retraining is due. {reason}")
