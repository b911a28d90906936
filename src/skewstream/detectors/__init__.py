"""Online drift detectors, all with the interface of `base.Detector`."""
