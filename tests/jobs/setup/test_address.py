import pytest

from churn_jobs.setup.address import warehouse_settings

KEY = {"private_key_file": "key.p8"}


@pytest.mark.parametrize(
    ("configured", "connect_args"),
    [
        (None, KEY),
        ("snowflake://other@account/db", KEY),
        ("snowflake://job@elsewhere/db", {}),
        ("nonsense", {}),
    ],
)
def test_a_url_keeps_the_connect_args_unless_they_are_another_servers(
    tmp_path, monkeypatch, configured, connect_args
):
    monkeypatch.setenv("CHURN_WAREHOUSE__CONNECT_ARGS", '{"private_key_file": "key.p8"}')
    if configured:
        monkeypatch.setenv("CHURN_WAREHOUSE__URL", configured)
    address = warehouse_settings(tmp_path, "snowflake://job@account/shop")
    assert (address.url, address.connect_args) == ("snowflake://job@account/shop", connect_args)
