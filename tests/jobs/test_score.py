from tests.support.commands import churn
from tests.support.projects import copy_of, read


def test_a_night(template, spark, any_url, tmp_path):
    project = copy_of(
        template, tmp_path, any_url, monitoring={"segments": ["region"]}, retention={"control_share": 0.1}
    )
    print(churn(tmp_path, "score", "--date", "2026-01-01", "--debug"))
    print(read(project, "select * from churn_current where retention_flag").head(3).T)
