import sys

from churn_jobs.checks.late_imports import loaded_late


def test_a_module_loads_at_its_first_use(tmp_path, monkeypatch):
    (tmp_path / "seldom_used.py").write_text("answer = 42")
    monkeypatch.syspath_prepend(tmp_path)
    with loaded_late("seldom_used", "sys"):
        import seldom_used
    assert "seldom_used" not in sys.modules
    assert seldom_used.answer == sys.modules.pop("seldom_used").answer == 42
