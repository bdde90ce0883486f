"""Running a log again: recordings, forks, verification and comparison."""
