"""`recsys compare`: run folders to leaderboards, with intervals, paired tests and a report."""
