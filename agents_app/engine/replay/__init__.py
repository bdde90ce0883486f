"""Running a log again: recordings, forks, `retinue verify` and Compare."""
