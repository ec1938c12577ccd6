"""Writes dashboard.zip, in Superset's export format. Run it again after a change to the charts or the views."""

import json
import uuid
import zipfile
from pathlib import Path

import yaml

from churn_jobs.store.dictionary import descriptions

FILE = Path(__file__).with_name("dashboard.zip")
# Superset asks for the password in place of the Xs.
URL, SCHEMA = "postgresql+psycopg2://churn_bi:XXXXXXXXXX@127.0.0.1:5432/warehouse", "churn"
WHOLE, PERCENT = ",.0f", ".1%"


def metric(label, sql):
    return {"expressionType": "SQL", "sqlExpression": sql, "label": label, "hasCustomLabel": True}


def chart(view, kind, where=None, **options):
    filters = [{"expressionType": "SQL", "clause": "WHERE", "sqlExpression": where}] if where else []
    return view, {"viz_type": kind, "adhoc_filters": filters, **options}


def total(column, view="churn_daily_summary", where="is_current"):
    figure = metric(column, f"SUM({column})")
    return chart(view, "big_number_total", where, metric=figure, y_axis_format=WHOLE, header_font_size=0.5)


def over_time(view, kind, *metrics, **options):
    axis = {"x_axis": "score_date", "time_grain_sqla": "P1D", "x_axis_time_format": "%d %b"}
    return chart(view, kind, metrics=list(metrics), show_legend=True, **axis, **options)


def table(view, where, columns, order, **options):
    """`columns` has each one's number format, if any."""
    formats = {name: {"d3NumberFormat": style} for name, style in columns.items() if style}
    rows = {"query_mode": "raw", "all_columns": list(columns), "order_by_cols": list(map(json.dumps, order))}
    looks = {"column_config": formats, "show_cell_bars": False, "table_timestamp_format": "%Y-%m-%d"}
    # A reason can quote a customer's own text, which Superset would otherwise show as HTML.
    return chart(view, "table", where, row_limit=1000, allow_render_html=False, **rows, **looks, **options)


BY_TIER = over_time(
    "churn_daily_summary",
    "echarts_area",
    metric("Expected to churn", "SUM(expected_churners)"),
    groupby=["tier_label"],
    stack="Stack",
    sort_series_type="name",
    sort_series_ascending=True,
)
HEALTH = over_time(
    "churn_model_health",
    "echarts_timeseries_line",
    metric("At training", "AVG(held_out_auc)"),
    metric("Realised", "AVG(realised_auc)"),
    markerEnabled=True,
    y_axis_format=".2f",
    truncateYAxis=True,
    y_axis_bounds=[0.5, 1],
)
SEGMENTS = table(
    "churn_segment_summary",
    "is_current",
    dict.fromkeys(["segment", "segment_value"])
    | dict.fromkeys(["customers", "expected_churners", "revenue_at_risk", "flagged"], WHOLE),
    [("segment", True), ("expected_churners", False)],
)
CONTACTS = table(
    "churn_current",
    "retention_flag",
    {"priority": "d", "customer_id": "d", "churn_probability": PERCENT, "uplift": PERCENT}
    | {"customer_value": WHOLE, "why_1": None, "why_2": None, "why_3": None},
    [("priority", True)],
    include_search=True,
)
CAMPAIGNS = table(
    "churn_campaign_effect",
    None,
    {"first_date": None, "last_date": None, "flagged": WHOLE, "control": WHOLE}
    | dict.fromkeys(
        ["flagged_churn_rate", "control_churn_rate", "effect", "effect_low", "effect_high"], PERCENT
    )
    | {"conclusion": None},
    [("last_date", False)],
)
# Each row has a height, and its charts share the width.
ROWS = [
    (
        16,
        {
            "Customers": total("customers"),
            "Expected to churn": total("expected_churners"),
            "Value at risk": total("revenue_at_risk"),
            "To contact": total("flagged"),
        },
    ),
    (60, {"Contact list": CONTACTS}),
    (52, {"Risk by segment": SEGMENTS, "Expected churners by tier": BY_TIER}),
    (24, {"What each campaign did to churn": CAMPAIGNS}),
    (36, {"Model quality (AUC)": HEALTH}),
]
TITLES = {
    "churn_probability": "Risk",
    "customer_value": "Value",
    "revenue_at_risk": "Value at risk",
    "why_1": "First reason",
    "why_2": "Second reason",
    "why_3": "Third reason",
    "effect_low": "95% interval from",
    "effect_high": "95% interval to",
}


def key(name):
    """The same each time, so that a second import finds what the first made."""
    return str(uuid.uuid5(uuid.NAMESPACE_OID, f"churn-scoring {name}"))


def dataset(name, meaning, columns):
    described = [
        {
            "column_name": column,
            "verbose_name": TITLES.get(column, column.replace("_", " ").capitalize()),
            "description": text,
            **({"is_dttm": True, "type": "DATE"} if column.endswith("_date") else {}),
        }
        for column, text in columns.items()
    ]
    return {
        "table_name": name,
        "schema": SCHEMA,
        "description": meaning,
        "columns": described,
        "metrics": [],
        "database_uuid": key("databases/churn"),
    }


def layout():
    def box(name, kind, children, **meta):
        return {name: {"id": name, "type": kind, "children": children, "meta": meta}}

    rows = [f"ROW-{number}" for number in range(len(ROWS))]
    boxes = (
        {"DASHBOARD_VERSION_KEY": "v2"} | box("ROOT_ID", "ROOT", ["GRID_ID"]) | box("GRID_ID", "GRID", rows)
    )
    for number, (row, (height, charts)) in enumerate(zip(rows, ROWS, strict=True)):
        ids = {100 * (number + 1) + place: title for place, title in enumerate(charts)}
        boxes |= box(row, "ROW", [f"CHART-{n}" for n in ids], background="BACKGROUND_TRANSPARENT")
        for n, title in ids.items():
            size = {"width": 12 // len(charts), "height": height}
            boxes |= box(f"CHART-{n}", "CHART", [], chartId=n, uuid=key(f"charts/{title}"), **size)
    return boxes


def contents():
    database = {"database_name": "Churn", "sqlalchemy_uri": URL, "allow_file_upload": False, "extra": {}}
    dashboard = {"dashboard_title": "Churn", "position": layout(), "metadata": {}, "published": True}
    parts = {"databases/churn": database, "dashboards/churn": dashboard}
    views = {name: about for kind, name, *about in descriptions() if kind == "VIEW"}
    for _, charts in ROWS:
        for title, (view, options) in charts.items():
            parts[f"datasets/{view}"] = dataset(view, *views[view])
            parts[f"charts/{title}"] = {
                "slice_name": title,
                "viz_type": options["viz_type"],
                "params": options,
                "dataset_uuid": key(f"datasets/{view}"),
            }
    files = {name: part | {"uuid": key(name)} for name, part in parts.items()}
    files["metadata"] = {"type": "Dashboard"}
    return {f"churn/{name}.yaml": yaml.safe_dump(file | {"version": "1.0.0"}) for name, file in files.items()}


if __name__ == "__main__":
    with zipfile.ZipFile(FILE, "w") as archive:
        for path, text in contents().items():
            archive.writestr(zipfile.ZipInfo(path), text, zipfile.ZIP_DEFLATED)
