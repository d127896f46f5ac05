"""One folder per family: its LightningModules in family.py, then one file per model."""
