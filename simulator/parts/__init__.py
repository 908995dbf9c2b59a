"""Parts of a scenario: its banks, outages and timetable, and how files extend one another."""
