"""Group unordered images into panoramas. `pipeline.py` outlines the method."""
