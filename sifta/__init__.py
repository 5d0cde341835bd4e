"""Learning from outcomes: failure precision, calibration and the prompt optimizer."""
