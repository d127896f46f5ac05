# One process, on one GPU if there is one.
