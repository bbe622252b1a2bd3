"""Makes systems, and adds transforms and calibrations to them."""
