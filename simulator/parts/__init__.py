"""Parts of a scenario: its clock, banks, outages and timetable."""
