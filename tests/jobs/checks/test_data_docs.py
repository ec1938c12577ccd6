import json
from html.parser import HTMLParser

from tests.support.commands import churn
from tests.support.projects import execute, put_tonight, tonight


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.markup, self.text = [], ""
        self.feed(path.read_text("utf-8"))

    def handle_starttag(self, tag, attributes):
        self.markup.append(
            f"{tag} {[(name, value if name in ('src', 'href') else '') for name, value in attributes]}"
        )

    def handle_data(self, data):
        self.text += data


def hostile(place):
    return f"""{place} "><planted planted='1'> &amp; $column ![x](planted) *b*"""


def test_users_text_is_shown_as_text(project):
    column = "<planted> $x & [y](planted)"
    put_tonight(project, tonight().assign(**{column: "a"}))
    expectations = [
        {
            "type": "expect_column_values_to_be_in_set",
            "kwargs": {"column": column, "value_set": [hostile("value")]},
            "meta": {"cause": hostile("message")},
            "notes": hostile("note"),
            "severity": "warning",
        },
        {
            "type": "expect_column_values_to_not_be_in_set",
            "kwargs": {"column": "region", "value_set": [hostile("kwarg")]},
        },
        {
            "type": "expect_column_values_to_not_be_null",
            "kwargs": {
                "column": "region",
                "row_condition": 'col("tenure")>5',
                "condition_parser": "great_expectations",
            },
        },
    ]
    (project.folder / "expectations").mkdir()
    (project.folder / "expectations/snapshot.json").write_text(json.dumps({"expectations": expectations}))
    settings = project.folder / "churn.toml"
    settings.write_text(settings.read_text().replace('"shop"', '"<planted>shop"'))
    execute(project, "UPDATE churn_project SET name = '<planted>shop'")
    churn(project.folder, "validate", "--date", "2026-01-02")
    churn(project.folder, "checks", "docs")

    page = Page(project.folder / "data-docs.html")
    assert not [tag for tag in page.markup if "planted" in tag]
    for text in (column, "<planted>shop", "tenure > 5", *map(hostile, ("message", "kwarg"))):
        assert text in " ".join(page.text.split())
    assert "Traceback" not in page.text
