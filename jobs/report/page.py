"""Facts into HTML."""

from functools import partial

import jinja2

from . import charts, formats
from .facts import Facts


def render(facts: Facts) -> str:
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("churn_jobs.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters.update(
        number=formats.number, percent=formats.percent, compact=formats.compact, day=formats.day
    )
    templates.filters["money"] = partial(formats.money, currency=facts.currency)
    return templates.get_template("report.html.j2").render(**vars(facts), facts=facts, charts=charts)
