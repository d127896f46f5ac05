name: last_days
