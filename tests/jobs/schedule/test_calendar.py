import datetime as dt
from zoneinfo import ZoneInfo

import pytest

from churn_jobs.errors import UsageError
from churn_jobs.monitoring.status import latest_due_date
from churn_jobs.schedule import Trigger, calendar
from churn_jobs.settings import ScheduleSettings, read_settings
from churn_jobs.settings.crontab import Crontab

BERLIN = ScheduleSettings(timezone="Europe/Berlin")


def fires_of_2026(line, zone):
    """Asked for as APScheduler asks: each time from the last."""
    trigger, local = Trigger(Crontab(line, zone)), ZoneInfo(zone)
    fires = [trigger.get_next_fire_time(None, dt.datetime(2025, 12, 31, 23, 59, 59, tzinfo=local))]
    while fires[-1].astimezone(local).year == 2026:
        fires.append(trigger.get_next_fire_time(fires[-1], fires[-1] + dt.timedelta(seconds=2)))
    return [fire.astimezone(local) for fire in fires[:-1]]


def berlin(text):
    return dt.datetime.fromisoformat(f"2026-{text}").replace(tzinfo=ZoneInfo("Europe/Berlin"))


def day(text):
    return text and berlin(text).date()


@pytest.mark.parametrize(
    ("zone", "hour", "moved"),
    [
        ("Europe/Berlin", 2, ["03-29 03:30"]),
        ("Europe/Berlin", 1, []),
        ("America/New_York", 2, ["03-08 03:30"]),
        ("America/New_York", 1, []),
        ("America/Santiago", 0, ["09-06 01:30"]),
    ],
)
def test_a_year_has_exactly_one_run_a_day(zone, hour, moved):
    fires = fires_of_2026(f"30 {hour} * * *", zone)
    assert [fire.date() for fire in fires] == [dt.date(2026, 1, 1) + dt.timedelta(n) for n in range(365)]
    assert [f"{fire:%m-%d %H:%M}" for fire in fires if fire.time() != dt.time(hour, 30)] == moved


@pytest.mark.parametrize(
    ("field", "weekdays"),
    [
        ("0", "Sun"),
        ("7", "Sun"),
        ("SUN", "Sun"),
        ("sun-sun", "Sun"),
        ("1-5", "Mon Tue Wed Thu Fri"),
        ("0-1,6", "Sun Mon Sat"),
        ("fri-sun", "Fri Sat Sun"),
        ("*/2", "Sun Tue Thu Sat"),
    ],
)
def test_weekdays_are_numbered_as_in_cron(field, weekdays):
    fires = fires_of_2026(f"0 3 * * {field}", "Europe/Berlin")
    assert {f"{fire:%a}" for fire in fires} == set(weekdays.split())
    assert len(fires) // 52 == len(weekdays.split())


@pytest.mark.parametrize(
    ("field", "months"),
    [("jan-dec/3", [1, 4, 7, 10]), ("FEB-aug/6,dec", [2, 8, 12]), ("mar/4", [3, 7, 11]), ("*/6", [1, 7])],
)
def test_a_step_applies_to_named_months_too(field, months):
    assert [fire.month for fire in fires_of_2026(f"0 3 1 {field} *", "UTC")] == months


def test_a_day_of_the_month_and_a_weekday_fire_on_either():
    assert [fire.day for fire in fires_of_2026("0 3 1,2 feb mon", "UTC")] == [1, 2, 9, 16, 23]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ('score = "0 2 * *"', "schedule.score: .* five fields"),
        ('score = "0 24 * * *"', "schedule.score: .*hours are 0 to 23"),
        ('score = "0 2 * janx *"', "months are 1 to 12"),
        ('score = "0 2 * * 8"', "weekdays are 0 to 7"),
        ('retrain = "0 2 30 2 *"', "schedule.retrain: .*no day that exists"),
        ('timezone = "Berlin"', "not a time zone. Use a name like"),
        ('timezone = "Europe"', "not a time zone"),
        ('timezone = ""', "not a time zone"),
    ],
)
def test_mistakes_are_refused_with_the_settings(tmp_path, line, message):
    (tmp_path / "churn.toml").write_text(f'name = "a"\ndata = {{id = "a", label = "b"}}\n[schedule]\n{line}')
    with pytest.raises(UsageError, match=message):
        read_settings(tmp_path / "churn.toml", {})


@pytest.mark.parametrize(
    ("line", "now", "due"),
    [
        ("0 2 * * *", "06-10 07:59", "06-09"),
        ("0 2 * * *", "06-10 08:00", "06-10"),
        ("0 23 * * *", "06-10 04:59", "06-08"),
        ("0 2 * * 1-5", "06-08 07:00", "06-05"),
    ],
)
def test_a_date_is_due_after_the_deadline_and_the_time_limit(line, now, due):
    assert latest_due_date(BERLIN.model_copy(update={"score": line}), berlin(now)) == day(due)


@pytest.mark.parametrize(
    ("line", "now", "looks_back", "scored"),
    [
        ("0 2 * * *", "06-10 02:00", False, "06-10"),
        ("0 2 * * *", "06-10 15:00", False, "06-10"),
        ("0 2 * * *", "06-10 01:00", False, None),
        ("0 2 * * *", "06-10 01:00", True, "06-09"),
        ("0 2 * * mon", "06-10 01:00", False, "06-10"),
        ("0 2 * * mon", "06-10 01:00", True, "06-08"),
    ],
)
def test_todays_data_never_goes_under_an_old_date(line, now, looks_back, scored):
    schedule = BERLIN.model_copy(update={"score": line})
    assert calendar.date_to_score(schedule, berlin(now), looks_back=looks_back) == day(scored)


@pytest.mark.parametrize(
    ("line", "now", "looks_back", "deadline"),
    [
        ("0 2 * * *", "06-10 02:00", False, "06-10 06:00"),
        ("0 23 * * *", "06-10 23:00", False, "06-10 23:59"),
        ("0 23 * * *", "06-10 23:00", True, "06-11 03:00"),
        ("0 2 * * *", "06-10 01:00", True, "06-10 01:59"),
        ("0 * * * *", "06-10 02:00", True, "06-10 06:00"),
    ],
)
def test_retries_end_before_they_would_score_the_wrong_day(line, now, looks_back, deadline):
    schedule = BERLIN.model_copy(update={"score": line})
    assert calendar.retry_deadline(schedule, berlin(now), looks_back=looks_back) == berlin(deadline)


def test_missed_dates_are_recent_scheduled_gaps():
    weekdays, now = ScheduleSettings(score="0 2 * * 1-5", catch_up_days=7), berlin("06-10 12:00")
    missed = calendar.missed_dates(weekdays, {day("05-01"), day("06-04")}, now)
    assert missed == [day("06-03"), day("06-05"), day("06-08"), day("06-09")]
    assert calendar.missed_dates(weekdays, {day("06-10")}, now) == []
