"""Compute dense HOG descriptors from integral histograms, and detect objects with them.

`pipeline` holds the method. Only `runner`, `descriptor_files` and `detector_file` access files.
"""
