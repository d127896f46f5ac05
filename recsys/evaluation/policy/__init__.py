"""`eval=policy`: a policy acts and learns in a simulator, or on a log."""
