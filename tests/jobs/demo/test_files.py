import pandas as pd
import pytest

from tests.support.commands import churn

DAY = "2026-01-05"


@pytest.fixture
def simulate(tmp_path):
    def simulate(called=None, flagged_on=DAY, status=0):
        options = []
        if called is not None:
            pd.DataFrame({"customer_id": called, "score_date": flagged_on}).to_csv(tmp_path / "list.csv")
            options = ["--call", tmp_path / "list.csv"]
        output = churn(tmp_path, "simulate", "--date", DAY, *options, status=status)
        return output if status else {path.stem: pd.read_csv(path) for path in tmp_path.glob("raw/*.csv")}

    return simulate


def test_calls_change_what_follows_and_only_for_those_who_were_called(simulate):
    before = simulate()
    called = before["subscriptions"].customer_id[::2]
    left_alone, after = simulate([]), simulate(called)
    assert before["sessions"].watched_on.max() < DAY < after["sessions"].watched_on.max()
    assert after["sessions"].query("watched_on < @DAY").equals(before["sessions"])
    changed = after["subscriptions"].ended_on.fillna("") != left_alone["subscriptions"].ended_on.fillna("")
    assert changed.any() and after["subscriptions"].customer_id[changed].isin(called).all()


def test_a_list_of_another_day_or_business_is_refused(simulate, tmp_path):
    assert "the list of 2026-01-06" in simulate(["C000001"], "2026-01-06", status=2)
    assert "not in the simulation" in simulate(["9237-HQITU"], status=2)
    (tmp_path / "other.csv").write_text("a\n1\n")
    assert "not a contact list" in churn(tmp_path, "simulate", "--call", tmp_path / "other.csv", status=2)


def test_files_of_the_users_are_left_alone(simulate, tmp_path):
    (tmp_path / "raw").mkdir()
    (tmp_path / "raw/accounts.csv").write_text("mine")
    assert "did not make" in simulate(status=2)
    assert [path.read_text() for path in (tmp_path / "raw").iterdir()] == ["mine"]
