"""The command line and the Python API: the only code that knows Hydra."""
