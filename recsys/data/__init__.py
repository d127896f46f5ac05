"""From files to batches: readers, filters, splitters, samplers and views."""
