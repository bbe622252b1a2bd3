"""Whole systems: audio -> features -> [fMLLR] -> scorer -> [normalization] -> [calibration] -> decision."""
