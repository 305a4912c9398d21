from datetime import UTC, datetime, timedelta
from itertools import islice, pairwise

import pytest

from tools_app.calls.scheduling import times

BERLIN = "Europe/Berlin"


def utc(text):
    return datetime.fromisoformat(text).replace(tzinfo=UTC)


def one_by_one(start, cron, count):
    """As the scheduler goes: each time is worked out just after the one before."""
    found = [utc(start)]
    for _ in range(count):
        found.append(next(times.after(found[-1] + timedelta(seconds=1), cron, BERLIN)))
    return found[1:]


def test_a_time_that_the_clocks_jump_over_comes_when_they_have_jumped():
    assert one_by_one("2027-03-27 12:00", "30 2 * * *", 2) == [utc("2027-03-28 01:00"), utc("2027-03-29 00:30")]


def test_a_time_that_repeats_when_the_clocks_go_back_comes_once():
    assert one_by_one("2027-10-30 12:00", "30 2 * * *", 2) == [utc("2027-10-31 00:30"), utc("2027-11-01 01:30")]


def test_during_the_repeated_hour_the_next_time_is_not_in_the_past():
    assert list(islice(times.after(utc("2027-10-31 01:10"), "30 2 * * *", BERLIN), 1)) == [utc("2027-11-01 01:30")]


@pytest.mark.parametrize("start", ["2027-03-27 23:00", "2027-10-30 23:00"])
def test_an_interval_keeps_its_pace_through_a_change_of_the_clocks(start):
    gaps = {later - earlier for earlier, later in pairwise(one_by_one(start, "*/30 * * * *", 10))}

    assert gaps == {timedelta(minutes=30)}


@pytest.mark.parametrize(
    ("first", "now", "latest"),
    [
        ("2027-03-20 01:30", "2027-03-28 01:05", "2027-03-28 01:00"),
        ("2027-10-20 00:30", "2027-10-31 01:40", "2027-10-31 00:30"),
        ("2027-10-31 00:30", "2027-10-31 01:10", "2027-10-31 00:30"),
    ],
)
def test_the_latest_missed_time_is_found_across_a_change_of_the_clocks(first, now, latest):
    assert times.latest(utc(first), utc(now), "30 2 * * *", BERLIN) == utc(latest)


@pytest.mark.parametrize(
    "cron", ["", "@daily", "* * * * * *", "61 * * * *", "0 0 30 2 *", "0 0 */20 * 1#2", "\0 * * * *"]
)
def test_a_bad_expression_is_named(cron):
    assert set(times.problems(cron, "UTC")) == {"cron"}


@pytest.mark.parametrize("zone", ["", "Berlin", "Europe", "../UTC", "localtime"])
def test_a_bad_zone_is_named(zone):
    assert set(times.problems("* * * * *", zone)) == {"time_zone"}
