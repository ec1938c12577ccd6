"""Facts into HTML."""

from functools import partial

import jinja2

from . import charts, formats
from .facts import Facts


def environment(currency: str, *packages: str) -> jinja2.Environment:
    """The report's templates and filters, and the templates of other `packages`."""
    templates = jinja2.Environment(
        loader=jinja2.ChoiceLoader([jinja2.PackageLoader(name) for name in ("churn_jobs.report", *packages)]),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters.update(
        number=formats.number, percent=formats.percent, compact=formats.compact, day=formats.day
    )
    templates.filters["money"] = partial(formats.money, currency=currency)
    return templates


def render(facts: Facts) -> str:
    template = environment(facts.currency).get_template("report.html.j2")
    return template.render(**vars(facts), facts=facts, charts=charts)
