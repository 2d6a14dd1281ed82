from datetime import datetime

import pytest
from ansible_collections.accel.nodes.plugins.module_utils._errors import Refusal
from ansible_collections.accel.nodes.plugins.plugin_utils._core import settings, windows


def parsed(value):
    return settings.load({"accel_maintenance_window": value}).accel_maintenance_window


def at(text):
    return datetime.fromisoformat(f"{text}+00:00").timestamp()


# 2027-01-01 is a Friday.
@pytest.mark.parametrize(
    ("window", "now", "opening"),
    [
        ("02:00-04:00", "2027-01-01 03:59:59", "2027-01-01 03:59:59"),
        ("02:00-04:00", "2027-01-01 04:00", "2027-01-02 02:00"),
        ("02:00-04:00", "2027-01-01 01:59:30", "2027-01-01 02:00"),
        ("Mon-Fri 22:00-05:00", "2027-01-02 04:00", "2027-01-02 04:00"),
        ("Mon-Fri 22:00-05:00", "2027-01-02 05:00", "2027-01-04 22:00"),
        ("Sat-Mon 00:00-24:00", "2027-01-01 12:00", "2027-01-02 00:00"),
        ("Sat-Mon 00:00-24:00", "2027-01-04 23:59", "2027-01-04 23:59"),
        ("Tue,Thu 09:00-10:00", "2027-01-05 10:00", "2027-01-07 09:00"),
        (["Mon 09:00-10:00", "Sun 09:00-10:00"], "2027-01-01 10:00", "2027-01-03 09:00"),
        ("02:00-04:00 Europe/Berlin", "2027-01-01 12:00", "2027-01-02 01:00"),
        ("02:00-04:00 Europe/Berlin", "2027-07-01 12:00", "2027-07-02 00:00"),
        ("Sun 02:00-03:00 Europe/Berlin", "2027-03-21 12:00", "2027-04-04 00:00"),  # the clocks skip that hour once
    ],
)
def test_the_next_opening(window, now, opening):
    assert windows.next_opening([parsed(window)], at(now)) == at(opening)


def test_hosts_with_different_windows_wait_for_both():
    now, early = at("2027-01-01 12:00"), parsed("02:00-04:00")
    assert windows.next_opening([early, parsed("03:30-05:00")], now) == at("2027-01-02 03:30")
    assert windows.next_opening([early, parsed("04:00-05:00")], now) is None


@pytest.mark.parametrize(
    "typed",
    [
        " sat, sun  2:00 - 4:00 ",
        "Saturday-Sunday 02:00\N{EN DASH}04:00 utc",
        "Sat,Sun\N{NO-BREAK SPACE}02:00-04:00\r\n",
        '["Sat-Sun 02:00-04:00"]',
    ],
)
def test_a_window_as_people_type_it(typed):
    assert parsed(typed) == parsed("Sat,Sun 02:00-04:00")


@pytest.mark.parametrize(
    ("typed", "cause"),
    [
        ("2-4", "a window such as"),
        (120, "a window such as"),
        ({"start": "02:00"}, "a window such as"),
        ("02:00-25:00", "a window such as"),
        ("02:00-04:00, 14:00-15:00", "as a list"),
        ("02:00-02:00", "has no length"),
        ("weekends 02:00-04:00", "the day 'weekends'"),
        ("02:00-04:00 Berlin", "the time zone 'Berlin'"),
        ("02:00-04:00 Europe", "the time zone 'Europe'"),
        ("02:00-04:00 /etc/passwd", "the time zone"),
    ],
)
def test_a_bad_window_is_refused_with_its_cause(typed, cause):
    with pytest.raises(Refusal, match=cause):
        parsed(typed)
