"""How much change is allowed, given the nights and the history."""

from churn_jobs.checks.changes import Change, limit_for


def jumps(size, gap_days=1):
    return Change("score_jumps", size, gap_days, 5000)


def test_quiet_nights_leave_room_for_the_load_that_the_history_shows():
    weekly = [jumps(0.15, 7)] * 10
    assert limit_for(jumps(0.15), [jumps(0)] * 6, weekly) > 0.15
    assert limit_for(jumps(0.15), [jumps(0)] * 70, weekly) < 0.15  # no such load ever came
    assert limit_for(jumps(0.15), [jumps(0.02)] * 6, weekly) < 0.15  # it comes a little each day


def test_a_change_is_usual_only_once_it_has_happened_twice():
    ordinary = [jumps(0.02)] * 5
    assert limit_for(jumps(0.9), [jumps(0.9)], []) < 0.5
    assert limit_for(jumps(0.9), [*ordinary, jumps(0.9)], []) < 0.5
    assert limit_for(jumps(0.9), [*ordinary, jumps(0.9), jumps(0.9)], []) > 0.9


def test_a_longer_gap_allows_more():
    nights = [jumps(0.02)] * 5
    assert limit_for(jumps(0, 1), nights, []) < limit_for(jumps(0, 7), nights, []) < 1
